//! NVRTC, cuBLAS and the cache, across processes.

use std::fs;

use opsmith::ErrorKind;
use opsmith::cuda::{Paths, counters};

use super::*;

#[test]
#[ignore = "needs g++"]
fn a_later_process_finds_what_an_earlier_one_compiled() {
    let Some(given) = given() else {
        let root = tempfile::tempdir().unwrap();
        let (cache, blocked) = (root.path().join("a cache"), root.path().join("file"));
        let run = |folder: &std::path::Path, words| spawn(&format!("{words} {}", folder.display()), &[]);
        let entries = || fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
        // The architecture, NVRTC's version, whether the driver refuses the first image, and the compilations.
        ["80 130 0 1", "80 130 0 0", "90 130 0 1", "80 131 0 1", "80 130 1 1", "80 130 0 0"]
            .into_iter()
            .for_each(|words| run(&cache, words));
        assert_eq!(entries().count(), 3);
        entries().for_each(|path| fs::write(&path, &fs::read(&path).unwrap()[..100]).unwrap());
        ["80 130 0 1", "80 130 0 0"].into_iter().for_each(|words| run(&cache, words));
        fs::write(&blocked, "").unwrap();
        return (0..2).for_each(|_| run(&blocked.join("cache"), "80 130 0 1"));
    };
    let words: Vec<_> = given.splitn(5, ' ').collect();
    let [architecture, version, refusals, compiled] = [0, 1, 2, 3].map(|index| words[index].parse().unwrap());
    install(Paths { cache: Some(words[4].into()), ..mock_paths() });
    set("architecture", architecture);
    set("NVRTC", version);
    (0..refusals).for_each(|_| fail("cuModuleLoadData", 0, 200));
    for _ in 0..3 {
        assert_eq!(
            values(&with_device("gpu", || centre(Tensor::from_slice(&[1f32, 2.0]))).unwrap()),
            [-0.5, 0.5]
        );
    }
    assert_eq!((count("nvrtcCompileProgram"), counters().compiled as usize), (compiled, compiled));
}

#[test]
#[ignore = "needs g++"]
fn threads_that_need_one_kernel_compile_it_once() {
    alone(|| {
        let x = on_gpu(&[1.0, 2.0])?;
        thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(values(&centre(&x).unwrap()), [-0.5, 0.5]))))
        });
        assert_eq!([count("nvrtcCompileProgram"), count("cuModuleLoadData")], [1, 1]);
        Ok(())
    });
}

#[test]
#[ignore = "needs g++"]
fn a_gpu_that_nvrtc_does_not_know_gets_ptx_if_it_is_newer() {
    let Some(architecture) = given() else {
        return ["120", "61"].into_iter().for_each(|given| spawn(given, &[]));
    };
    install(mock_paths());
    set("architecture", architecture.parse().unwrap());
    let result = centre(on_gpu(&[1.0, 2.0]).unwrap());
    match &*architecture {
        "61" => assert_fails(result, ErrorKind::Device, &["centre: NVRTC 13.0 does not compile for sm_61"]),
        _ => assert_eq!((values(&result.unwrap()), count("nvrtcGetPTX")), (vec![-0.5, 0.5], 1)),
    }
}

#[test]
fn a_library_that_is_missing_fails_only_what_needs_it() {
    if given().is_none() {
        return spawn("", &[]);
    }
    install(Paths { nvrtc: Some("/no/nvrtc".into()), cublas: Some("/no/cublas".into()), ..mock_paths() });
    let x = noise(0, &[64, 64]).to_device("gpu").unwrap();
    assert_fails(
        centre(&x),
        ErrorKind::Device,
        &["centre: ", "without NVRTC (/no/nvrtc", "OPSMITH_NVRTC_LIB"],
    );
    assert_fails(
        ops::matmul(&x, &x),
        ErrorKind::Device,
        &["matmul: ", "without cuBLAS (/no/cublas", "OPSMITH_CUBLAS_LIB"],
    );
    assert_close(&x, &noise(0, &[64, 64]), 0.0);
}
