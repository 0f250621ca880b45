use std::io::{self, Read, Seek, Write};

use npyz::{Endianness, NpyHeader, Order, TypeChar};
use opsmith::{DType, Tensor};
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
            "opsmith has no dtype for {}; save the array as numbers, or as text with `astype(str)`",
            header.dtype().descr()
        ))
    };
    let npyz::DType::Plain(stored) = header.dtype() else { return Err(unknown()) };
    let (kind, stored_size) = (stored.type_char(), stored.num_bytes().ok_or_else(unknown)?);
    let dtype = match kind {
        TypeChar::ByteStr | TypeChar::UnicodeStr => Some(DType::String),
        _ => DType::ELEMENTS.into_iter().find(|&dtype| code(dtype).as_deref() == stored.to_string().get(1..)),
    };
    let dtype = dtype.filter(|_| stored_size > 0).ok_or_else(unknown)?;
    let mut shape: Vec<_> =
        header.shape().iter().map(|&extent| usize::try_from(extent).unwrap_or(usize::MAX)).collect();
    let (len, mut bytes) = (
        opsmith::shape::element_count(&shape).map_err(io::Error::other)?.saturating_mul(stored_size),
        Vec::new(),
    );
    // Memory grows with what is really there, not with what the header claims.
    if reader.take(len as u64).read_to_end(&mut bytes)? < len {
        return Err(io::Error::other(format!(
            "{dtype}{shape:?} takes {len} bytes, but only {} are there; save it again",
            bytes.len()
        )));
    }
    if stored.endianness() != Endianness::of_machine() {
        bytes
            .chunks_mut(if kind == TypeChar::UnicodeStr { 4 } else { dtype.size() })
            .for_each(<[u8]>::reverse);
    }
    let mut order: Vec<_> = (0..shape.len() as isize).collect();
    if header.order() == Order::Fortran {
        shape.reverse();
        order.reverse();
    }
    let tensor = match dtype {
        DType::String => {
            let strings = bytes.chunks(stored_size).map(|padded| unpadded(padded, kind));
            Tensor::from_strings(strings.collect::<io::Result<Vec<_>>>()?, shape)
        }
        _ => Tensor::from_bytes(dtype, shape, &bytes),
    };
    opsmith::staging::quietly(|| tensor?.permute(order)?.contiguous()).map_err(io::Error::other)
}

/// NumPy pads each string with NULs, and holds text as UTF-32.
fn unpadded(padded: &[u8], kind: TypeChar) -> io::Result<Vec<u8>> {
    let characters = padded.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_ne_bytes(unit)));
    let mut bytes = match kind {
        TypeChar::UnicodeStr => {
            let text = characters.collect::<Option<String>>();
            text.ok_or_else(|| io::Error::other("a string is not Unicode; save it as bytes"))?.into_bytes()
        }
        _ => padded.to_vec(),
    };
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    Ok(bytes)
}

/// NumPy's name for the dtype, and the elements. Strings are text if they all can be.
fn stored(tensor: &Tensor) -> Result<(String, Vec<u8>), Box<dyn std::error::Error + Send + Sync>> {
    if tensor.dtype() != DType::String {
        let bytes = tensor.to_bytes()?;
        return Ok((code(tensor.dtype()).ok_or("NumPy has no bf16; write to a .safetensors file")?, bytes));
    }
    let strings = tensor.strings()?;
    if strings.iter().any(|string| string.ends_with(&[0])) {
        return Err("a string ends with a NUL, which NumPy would lose; read it from a program".into());
    }
    let wide =
        |text: &String| text.chars().flat_map(|character| u32::from(character).to_ne_bytes()).collect();
    let (kind, unit, encoded): (_, _, Vec<Vec<u8>>) = match tensor.to_strings() {
        Ok(texts) => ('U', 4, texts.iter().map(wide).collect()),
        Err(_) => ('S', 1, strings.into_iter().map(<[u8]>::to_vec).collect()),
    };
    let size = encoded.iter().map(Vec::len).fold(unit, usize::max);
    let padded =
        encoded.into_iter().flat_map(|bytes| bytes.into_iter().chain(std::iter::repeat(0)).take(size));
    Ok((format!("{kind}{}", size / unit), padded.collect()))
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
    let (code, bytes) = stored(tensor).map_err(io::Error::other)?;
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let extents: String = tensor.shape().iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({extents}), }}");
    // With the 10 bytes before it and its newline, it fills whole cache lines.
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    writer.write_all(b"\x93NUMPY\x01\x00")?;
    writer.write_all(&u16::try_from(width + 1).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(writer, "{header:width$}")?;
    writer.write_all(&bytes)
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
