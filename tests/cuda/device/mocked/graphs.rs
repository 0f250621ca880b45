//! When a function becomes a graph.

use opsmith::cuda::{memory_use, set_graphs, with_tf32};

use super::*;

const LAUNCHES: [&str; 3] = ["cuGraphLaunch", "cuLaunchKernel", "cublasGemmStridedBatchedEx"];

/// Four products with a fused chain after each, and shape arithmetic between them.
fn layers(mut x: Tensor) -> Result<Tensor> {
    for seed in 0..4 {
        let rows = x.dim(0)?;
        let y =
            ops::matmul(x.reshape(shape![rows * 2, 4])?, noise(seed, &[4, 4]))?.reshape(shape![rows, 8])?;
        x = centre(leaky_mish((y * 0.5)?, 0.25)?)?;
    }
    Ok(x)
}

fn traced() -> Result<Function> {
    Function::trace([Arg::f32(["rows", "8"])], |[x]| layers(x))
}

/// The launches of a call, whose result is checked and then kept, as its input is.
fn launches(function: &Function, rows: usize, kept: &mut Vec<Tensor>) -> Result<[usize; 3]> {
    let host = noise(kept.len() as u64, &[rows, 8]);
    let x = host.to_device("gpu")?;
    let counts = calls(LAUNCHES, || function.call::<1>([&x]).map(|results| kept.extend(results)))?;
    assert_close(&kept[kept.len() - 1], &layers(host)?, 1e-2);
    kept.push(x);
    Ok(counts)
}

#[test]
#[ignore = "needs g++"]
fn each_shape_replays_as_one_graph_whatever_its_inputs_addresses() {
    alone(|| {
        let (function, kept) = (traced()?, &mut Vec::new());
        for rows in [3, 50] {
            let counts: Vec<_> = (0..4).map(|_| launches(&function, rows, kept)).collect::<Result<_>>()?;
            assert_eq!(counts, [[0, 4, 4], [1, 4, 4], [1, 0, 0], [1, 0, 0]]);
        }
        assert_eq!(launches(&function, 3, kept)?, [1, 0, 0]);
        // All chains of all shapes are one module.
        assert_eq!([count("graphs"), count("modules"), count("nvrtcCompileProgram")], [2, 1, 1]);

        assert_eq!(with_tf32(|| launches(&function, 3, kept))?, [0, 4, 4]);
        set_graphs(false);
        assert_eq!([launches(&function, 3, kept)?, launches(&function, 3, kept)?], [[0, 4, 4]; 2]);

        let gpu = kept[0].device();
        kept.clear();
        drop(function);
        assert_eq!([count("graphs"), count("modules"), memory_use(gpu)?.live % (4 << 20)], [0; 3]);
        Ok(())
    });
}

#[test]
#[ignore = "needs g++"]
fn a_function_that_cannot_be_recorded_still_runs() {
    let Some(failing) = given() else {
        let functions = ["cuStreamBeginCapture_v2", "cuLaunchKernel", "cuGraphInstantiateWithFlags"];
        return functions.into_iter().for_each(|function| spawn(function, &[]));
    };
    install(mock_paths());
    let ([spoilt, other], kept) = ([traced().unwrap(), traced().unwrap()], &mut Vec::new());
    launches(&spoilt, 3, kept).unwrap();
    for _ in 0..3 {
        fail(&failing, 0, 900);
        assert_eq!(launches(&spoilt, 3, kept).unwrap()[0], 0);
    }
    // It has given up.
    assert!((0..3).all(|_| launches(&spoilt, 3, kept).unwrap() == [0, 4, 4]));
    assert_eq!([count("pending failures"), count("graphs")], [0, 0]);
    assert_eq!((0..3).map(|_| launches(&other, 3, kept).unwrap()).last(), Some([1, 0, 0]));
}

#[test]
#[ignore = "needs g++"]
fn uploads_do_not_cut_a_graph_in_two() {
    alone(|| {
        let body = |x: Tensor, late: Tensor| layers((layers(x)? + late.flip(0)?)?);
        let function = Function::trace([0, 1].map(|_| Arg::f32(["rows", "8"])), |[x, late]| body(x, late))?;
        let (x, late) = (noise(1, &[3, 8]), noise(2, &[3, 8]));
        let call = || with_device("gpu", || function.call::<1>([&x, &late]));
        for _ in 0..3 {
            assert_close(&call()?[0], &body(x.clone(), late.clone())?, 1e-5);
        }
        assert_eq!(calls(LAUNCHES, call)?, [1, 0, 0]);
        Ok(())
    });
}
