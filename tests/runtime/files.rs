use std::fs;
use std::path::PathBuf;

use opsmith::prelude::*;
use opsmith::{ErrorKind, file};

use crate::support::{assert_holds, check, message, values};

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.safetensors"))
}

#[test]
fn any_tensor_survives_a_round_trip() -> Result<()> {
    check(12, |random| {
        let shape = random.shape(500);
        let tensors = DType::ELEMENTS.map(|dtype| (dtype.name(), random.tensor(dtype, &shape).unwrap()));
        file::save(path("round trip"), tensors.iter().map(|(name, tensor)| (name, tensor)))?;
        let loaded = file::load(path("round trip"))?;
        for (name, tensor) in &tensors {
            assert_eq!(loaded[*name].dtype(), tensor.dtype());
            assert_holds(&loaded[*name], &shape, values(tensor));
        }
        Ok(())
    })
}

#[test]
fn a_cut_file_is_an_error() -> Result<()> {
    file::save(path("cut"), [("x", &Tensor::ones(DType::F32, [4])?)])?;
    let bytes = fs::read(path("cut")).unwrap();
    for len in 0..bytes.len() {
        assert_eq!(file::from_bytes(&bytes[..len]).unwrap_err().kind(), ErrorKind::File);
    }
    Ok(())
}

#[test]
fn a_refused_save_keeps_the_old_file() -> Result<()> {
    let x = Tensor::scalar(1u8);
    file::save(path("kept"), [("x", &x)])?;
    assert_eq!(
        message(file::save(path("kept"), [("y", &x), ("y", &x)])),
        "two tensors are named \"y\"; rename one"
    );
    assert!(file::load(path("kept"))?.contains_key("x"));
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_save_keeps_links_and_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (target, link) = (path("target"), path("link"));
    fs::write(&target, "").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o664)).unwrap();
    _ = fs::remove_file(&link);
    symlink(&target, &link).unwrap();
    file::save(&link, [("x", &Tensor::scalar(1u8))])?;
    assert!(link.is_symlink() && file::load(&target)?.contains_key("x"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o664);
    Ok(())
}
