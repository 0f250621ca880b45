//! Large weights, which a file's reader leaves where they are until they have a tensor.

use std::fs;

use opsmith_onnx::{from_bytes, load};

use crate::support::*;

/// Enough of them to fill a block of the slab, one that is too large for it, and some of other dtypes.
fn layers() -> Result<Vec<u8>> {
    let matrix = |seed: usize, shape| Tensor::from_fn(shape, |at| ((at * 7 + seed) % 5) as f32 - 2.0);
    let products = (0..6).map(|index| node(&format!("p{index} = MatMul(x, w{index})")));
    let others = [
        node("rows = Gather(w5, picked)"),
        node("wide = Gemm(x, large)"),
        node("halves = Gather(narrow, picked)"),
        node("flags = Not(mask)"),
    ];
    let outputs = ["p0", "p1", "p2", "p3", "p4", "p5", "rows", "wide", "halves", "flags"];
    let mut graph = graph(&["x: f32[2, 701]"], products.chain(others), &outputs)
        .with("mask", Tensor::from_fn([9001], |at| at % 3 == 0)?)
        .with("large", matrix(9, [701, 1601])?)
        .with("picked", ints(&[700, 3]));
    for index in 0..6 {
        graph = graph.with(&format!("w{index}"), matrix(index, [701, 1301])?);
    }
    Ok(model(17, graph.with("narrow", matrix(1, [701, 7])?.cast(DType::F16)?)).0)
}

#[test]
fn a_file_gives_its_weights_whole() -> Result<()> {
    let (folder, x) =
        (tempfile::tempdir().unwrap(), Tensor::from_fn([2, 701], |at| f32::from(at == 700 || at == 704))?);
    let path = folder.path().join("model.onnx");
    fs::write(&path, layers()?).unwrap();
    for model in [load(&path)?, from_bytes(layers()?)?] {
        // Each row of `x` picks a row of the weight.
        let rows = |seed: usize, columns: usize| -> Vec<f64> {
            let places = [700, 3].into_iter().flat_map(|row| row * columns..(row + 1) * columns);
            places.map(|at| ((at * 7 + seed) % 5) as f64 - 2.0).collect()
        };
        let outputs = model.run([("x", &x)])?;
        let sizes = (0..6).map(|seed| (seed, 1301)).chain([(5, 1301), (9, 1601), (1, 7)]);
        for (index, (seed, columns)) in sizes.enumerate() {
            assert_eq!(numbers(&outputs[index]), rows(seed, columns), "output {index}");
        }
        assert_eq!(outputs[9].to_vec::<bool>()?, (0..9001).map(|at| at % 3 != 0).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn a_damaged_file_is_read_as_its_bytes_are() {
    let graph = graph(&["x: f32[50]"], [node("y = MatMul(x, w)")], &["y"]).with("w", ramp(&[50, 50]));
    let (whole, folder, mut rng) =
        (model(17, graph).0, tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let (path, mut loaded) = (folder.path().join("model.onnx"), 0);
    for _ in 0..400 {
        // The fields around the weight, which is nearly all of the file.
        let (mut damaged, position) = (whole.clone(), (whole.len() - 60 + rng.usize(..180)) % whole.len());
        match rng.u8(..3) {
            0 => damaged.truncate(position),
            1 => damaged[position] = rng.u8(..),
            _ => damaged[position] ^= 1 << rng.u8(..8),
        }
        fs::write(&path, &damaged).unwrap();
        let result = |model: Result<Model>| {
            let outputs = model.and_then(|model| model.run([("x", &ramp(&[50]))]));
            outputs
                .and_then(|outputs| outputs.iter().map(|(_, y)| y.to_bytes()).collect::<Result<Vec<_>>>())
                .map_err(|error| error.kind())
        };
        let found = result(load(&path));
        loaded += usize::from(found.is_ok());
        assert_eq!(found, result(from_bytes(damaged)), "byte {position}");
    }
    assert!((20..380).contains(&loaded), "{loaded}");
}

#[test]
fn the_last_of_two_data_fields_counts() {
    let weight = header("w", DType::F32, &[4096]).bytes(9, [0; 16384]).bytes(9, []);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    fs::write(&path, model(17, graph(&[], [node("y = Neg(w)")], &["y"]).bytes(5, weight))).unwrap();
    assert_fails(load(path), ErrorKind::File, "takes 16384 bytes, but it has 0");
}
