//! Tensors and single calls on a GPU.

use std::thread;

use opsmith::ErrorKind;
use opsmith::check::{Check, Oracle};
use opsmith::op::Backend;
use opsmith::placement::{Rule, report};
use opsmith::prelude::*;
use opsmith::staging::address_of;

use crate::support::*;

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_users_op_runs_with_no_further_code() -> Result<()> {
    let (gpu, x) = (gpu(), noise(1, &[5, 37]));
    let (y, seen) = report(|| with_device("cuda", || centre(leaky_mish(&x, 0.25)?)));
    let y = y?;
    assert_eq!(
        seen.events.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "leaky_mish on GPU:0: requested; copied `x` from CPU:0 to GPU:0 (740 bytes)",
            "centre on GPU:0: requested"
        ]
    );
    assert!(y.device() == gpu && gpu.is_real_gpu() && !gpu.is_simulated());
    assert_fails(y.as_slice::<f32>(), ErrorKind::Device, &["on GPU:0", "to_vec"]);
    assert_close(&y, &centre(leaky_mish(&x, 0.25)?)?, 1e-6);

    let checked = Check::new(centre::def()).run_on(gpu).unwrap();
    assert_eq!(checked.covered, [DType::F16, DType::F32].map(|dtype| (Backend::Gpu, dtype, Oracle::Formula)));
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn every_dtype_layout_and_size_arrives_and_comes_back() -> Result<()> {
    let (gpu, mut random) = (gpu(), fastrand::Rng::with_seed(2));
    for dtype in DType::ELEMENTS {
        let bytes: Vec<_> = (0..24 * dtype.size()).map(|_| random.u8(..)).collect();
        let host = Tensor::from_bytes(dtype, [2, 3, 4], &bytes)?;
        let views: [fn(&Tensor) -> Result<Tensor>; 6] = [
            |x| Ok(x.clone()),
            |x| x.permute([2, 0, 1]),
            |x| x.flip(1)?.slice(2, 1..),
            |x| x.index(0, 1)?.expand([5, 3, 4]),
            |x| x.slice(1, ..0),
            |x| x.index(0, 1)?.index(0, 2)?.index(0, 3),
        ];
        for view in views {
            let wanted = view(&host)?.to_bytes()?;
            assert_eq!(view(&host)?.to_device(gpu)?.to_bytes()?, wanted, "{dtype}");
            assert_eq!(view(&host.to_device(gpu)?)?.to_bytes()?, wanted, "{dtype}");
        }
    }
    // Around the size of a pinned chunk and of several. None is read before all have been sent.
    let sizes = [1, (2 << 20) - 1, 3, 2 << 20, (2 << 20) + 1, 7 << 20, 100];
    let hosts = sizes.map(|len| Tensor::from_fn([len], |at| (at % 251 + len % 5) as u8).unwrap());
    let copies: Vec<_> = hosts.iter().map(|host| host.to_device(gpu)).collect::<Result<_>>()?;
    for (host, copy) in hosts.iter().zip(copies) {
        assert!(copy.to_vec::<u8>()? == host.as_slice::<u8>()?, "{} bytes", host.len());
    }
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn memory_is_written_only_where_nothing_else_sees_it() -> Result<()> {
    let x = Tensor::from_slice(&[1f32, 2.0, 3.0]).to_device(gpu())?;
    let doubled = (&x * 2.0)?;
    let address = address_of(&doubled);
    let mut sum = (doubled + &x)?;
    assert_eq!((address_of(&sum), values(&sum)), (address, vec![3.0, 6.0, 9.0]));

    let earlier = sum.clone();
    ops::add_assign(&mut sum, earlier.flip(0)?)?;
    assert_eq!((values(&sum), values(&earlier)), (vec![12.0; 3], vec![3.0, 6.0, 9.0]));
    let address = address_of(&sum);
    ops::mul::run_into(&x, &x, &mut sum)?;
    assert_eq!((address_of(&sum), values(&sum)), (address, vec![1.0, 4.0, 9.0]));

    let mut on_host = [0f32; 3];
    ops::neg::run_into(&x, &mut on_host)?;
    assert_eq!((on_host, values(&x)), ([-1.0, -2.0, -3.0], vec![1.0, 2.0, 3.0]));
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn an_index_out_of_range_is_an_error_of_its_own_call() -> Result<()> {
    let (gpu, table) = (gpu(), noise(3, &[4, 2]));
    let gather = |device: Device, index: i64| {
        with_device(device, || ops::gather(&table, Tensor::from_slice(&[0, index]), 0))
    };
    assert_fails(gather(gpu, 4), ErrorKind::Index, &["gather: ", "4"]);
    assert_close(&gather(gpu, -4)?, &gather(Device::HOST, -4)?, 0.0);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_tensor_too_large_for_the_gpu_is_survived() -> Result<()> {
    let one = Tensor::scalar(1f32).to_device(gpu())?;
    assert_fails(
        one.expand([1 << 45])? + 1.0,
        ErrorKind::Memory,
        &["add: GPU:0 cannot give 140737488355328 bytes"],
    );
    assert_eq!((&one + 1.0)?.item::<f32>()?, 2.0);
    Ok(())
}

#[op(general, dtypes(f32), shape = same_shape, cpu = reverse_cpu)]
fn reverse_on_cpu<T: Float>(x: Tensor<T>) -> Tensor<T>;

#[op(general, dtypes(f32), shape = same_shape, cpu = reverse_cpu, devices("cpu", "gpu"))]
fn reverse_anywhere<T: Float>(x: Tensor<T>) -> Tensor<T>;

fn same_shape(x: &[usize]) -> Vec<usize> {
    x.to_vec()
}

fn reverse_cpu(cpu: &Cpu, x: View<f32>, mut output: Output<f32>) -> Result<()> {
    output.copy_from_slice(&x.contiguous(cpu)?);
    output.reverse();
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn an_op_without_cuda_c_runs_on_the_host_and_says_so() -> Result<()> {
    let gpu = gpu();
    let x = || Tensor::from_slice(&[1f32, 2.0]).to_device(gpu).unwrap();
    for (op, device, rule, copies) in [
        (reverse_on_cpu as fn(Tensor) -> _, Device::HOST, Rule::MissingKernel, 1),
        (reverse_anywhere, gpu, Rule::Requested, 2),
    ] {
        let x = x();
        let (y, seen) = report(|| with_device(gpu, || op(x)));
        let (y, event) = (y?, &seen.events[0]);
        assert_eq!(
            (y.device(), event.rule, event.copies.len(), values(&y)),
            (device, rule, copies, vec![2.0, 1.0])
        );
    }
    let traced = Function::trace([Arg::f32(["2"])], |[x]| reverse_anywhere((x * 3.0)?)? + 1.0)?;
    assert_eq!(values(&traced.call::<1>([&x()])?[0]), [7.0, 4.0]);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn products_are_in_f32_unless_tf32_is_asked_for() -> Result<()> {
    // TF32 drops the last bit of this, and the product is large enough for tensor cores.
    let (gpu, fine) = (gpu(), 1.0 + 2f32.powi(-12));
    let (a, b) = (Tensor::full(fine, [128, 128])?.to_device(gpu)?, Tensor::ones(DType::F32, [128, 128])?);
    let corner = || ops::matmul(&a, &b)?.index(0, 0)?.index(0, 0)?.item::<f32>();
    assert_eq!(corner()?, 128.0 * fine);
    if opsmith::cuda::gpus()?[0].architecture >= 80 {
        assert_eq!(opsmith::cuda::with_tf32(corner)?, 128.0);
    }
    assert_eq!(corner()?, 128.0 * fine);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn threads_share_tensors_and_variables() -> Result<()> {
    let (gpu, weight) = (gpu(), noise(4, &[16, 16]));
    let total = Variable::new(&Tensor::zeros(DType::F32, [16])?.to_device(gpu)?)?;
    let step = |seed: u64| leaky_mish(ops::matmul(noise(seed, &[1 + seed as usize % 7, 16]), &weight)?, 0.5);
    let work = |first: u64| {
        (first..first + 20).try_fold(Vec::new(), |mut kept, seed| {
            total.assign_add(1.0)?;
            kept.push((seed, with_device(gpu, || step(seed))?));
            assert_close(&kept[kept.len() / 2].1, &step(kept[kept.len() / 2].0)?, 1e-5);
            Result::<_>::Ok(kept)
        })
    };
    // Each thread's results are read and dropped by another.
    let kept = thread::scope(|scope| {
        [0, 20, 40, 60].map(|first| scope.spawn(move || work(first))).map(|own| own.join().unwrap())
    });
    for results in kept {
        results?
            .into_iter()
            .try_for_each(|(seed, found)| step(seed).map(|wanted| assert_close(&found, &wanted, 1e-5)))?;
    }
    assert_eq!(values(&total.read()?), [80.0; 16]);
    Ok(())
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn tensors_pass_between_simulated_and_real_gpus() -> Result<()> {
    let (gpu, simulating) = (gpu(), Context::builder().simulated_gpus(1).build()?);
    let simulated = simulating.enter(|| Tensor::from_slice(&[1f32, 2.0]).to_device("gpu"))?;
    let real = with_device(gpu, || simulated.flip(0)? * 2.0)?;
    let back = simulating.enter(|| with_device("gpu", || &real + 1.0))?;
    assert_eq!((real.device(), back.device(), values(&back)), (gpu, simulated.device(), vec![5.0, 3.0]));
    Ok(())
}
