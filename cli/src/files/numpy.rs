use std::io::{self, Read, Seek, Write};

use npyz::{Endianness, NpyHeader, Order};
use opsmith::{DType, Device, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Named;

/// NumPy's name for a dtype, after the sign of the byte order.
fn code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 => return None,
        DType::Bool => 'b',
        _ => dtype.name().chars().next()?,
    };
    Some(format!("{kind}{}", dtype.size()))
}

pub fn read_array(mut reader: impl Read) -> io::Result<Tensor> {
    let header = NpyHeader::from_reader(&mut reader)?;
    let unknown = || {
        io::Error::other(format!(
            "opsmith has no dtype for {}; save the array as numbers",
            header.dtype().descr()
        ))
    };
    let npyz::DType::Plain(stored) = header.dtype() else { return Err(unknown()) };
    let dtype = DType::ELEMENTS
        .into_iter()
        .find(|&dtype| code(dtype).as_deref() == stored.to_string().get(1..))
        .ok_or_else(unknown)?;
    let mut shape: Vec<_> =
        header.shape().iter().map(|&extent| usize::try_from(extent).unwrap_or(usize::MAX)).collect();
    let (len, mut bytes) =
        (opsmith::shape::element_count(&shape).map_err(io::Error::other)? * dtype.size(), Vec::new());
    // Memory grows with what is really there, not with what the header claims.
    if reader.take(len as u64).read_to_end(&mut bytes)? < len {
        return Err(io::Error::other(format!(
            "{dtype}{shape:?} takes {len} bytes, but only {} are there; save it again",
            bytes.len()
        )));
    }
    if stored.endianness() != Endianness::of_machine() {
        bytes.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    let mut order: Vec<_> = (0..shape.len() as isize).collect();
    if header.order() == Order::Fortran {
        shape.reverse();
        order.reverse();
    }
    opsmith::staging::quietly(|| Tensor::from_bytes(dtype, shape, &bytes)?.permute(order)?.contiguous())
        .map_err(io::Error::other)
}

pub fn read_archive(reader: impl Read + Seek) -> io::Result<Named> {
    let mut archive = ZipArchive::new(reader)?;
    let count = archive.len();
    let entry = |index| {
        let mut file = archive.by_index(index)?;
        let name = file.name()?.into_owned();
        let tensor = read_array(&mut file).map_err(|cause| io::Error::other(format!("{name:?}: {cause}")))?;
        // The checksum is tested at the end.
        io::copy(&mut file.take(1), &mut io::sink())?;
        Ok((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor))
    };
    (0..count).map(entry).collect()
}

pub fn write_array(writer: &mut impl Write, tensor: &Tensor) -> io::Result<()> {
    let code = code(tensor.dtype())
        .ok_or_else(|| io::Error::other("NumPy has no bf16; write to a .safetensors file"))?;
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let extents: String = tensor.shape().iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({extents}), }}");
    // With the 10 bytes before it and its newline, it fills whole cache lines.
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    writer.write_all(b"\x93NUMPY\x01\x00")?;
    writer.write_all(&u16::try_from(width + 1).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(writer, "{header:width$}")?;
    let tensor =
        tensor.to_device(Device::HOST).and_then(|tensor| tensor.contiguous()).map_err(io::Error::other)?;
    writer.write_all(tensor.view().map_err(io::Error::other)?.as_bytes().expect("it is contiguous"))
}

pub fn write_archive(writer: &mut (impl Write + Seek), tensors: &[(&str, &Tensor)]) -> io::Result<()> {
    let mut archive = ZipWriter::new(writer);
    for (name, tensor) in tensors {
        archive.start_file(
            format!("{name}.npy"),
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true),
        )?;
        write_array(&mut archive, tensor)?;
    }
    Ok(archive.finish().map(drop)?)
}
