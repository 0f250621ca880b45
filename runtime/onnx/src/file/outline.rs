//! Reads a model's file without its large weights, which are later read straight into their tensors.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use opsmith_onnx_format::proto;
use prost::Message;
use prost::encoding::encode_varint;

/// The fields that lead from a model to a weight's bytes: `graph`, `initializer` and `raw_data`.
const WEIGHTS: [u64; 3] = [7, 5, 9];

/// Smaller weights are cheaper to copy than to seek to.
const LEAST_BYTES: u64 = 8 << 10;

/// The model's message, in which each large weight has its [place in the file](proto::Tensor::left_in_file).
///
/// `None` if the file cannot be sought in, or is not sound. Then the parser is given all of it, and says why.
pub(super) fn read(mut file: &File) -> io::Result<Option<Vec<u8>>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(None);
    }
    let outline = Reader { file: BufReader::new(file), position: 0 }.message(metadata.len(), &WEIGHTS);
    file.rewind().map(|()| outline)
}

struct Reader<'a> {
    file: BufReader<&'a File>,
    position: u64,
}

impl Reader<'_> {
    /// Copies fields up to `end`, but for those at the end of `path`.
    fn message(&mut self, end: u64, path: &[u64]) -> Option<Vec<u8>> {
        let (mut copy, mut has_data) = (Vec::new(), false);
        while self.position < end {
            let key = self.number()?;
            // The last of a repeated field wins, which the parser is left to see to.
            if path == [key >> 3] && std::mem::replace(&mut has_data, true) {
                return None;
            }
            encode_varint(key, &mut copy);
            match key & 7 {
                0 => encode_varint(self.number()?, &mut copy),
                1 => self.copy(8, &mut copy)?,
                5 => self.copy(4, &mut copy)?,
                2 => {
                    let len = self.number().filter(|&len| len <= end.saturating_sub(self.position))?;
                    self.contents(len, path.strip_prefix(&[key >> 3]), &mut copy)?;
                }
                _ => return None,
            }
        }
        (self.position == end).then_some(copy)
    }

    /// Copies the length and the bytes of a field. `path` is what is left of it, if the field is on it.
    fn contents(&mut self, len: u64, path: Option<&[u64]>, copy: &mut Vec<u8>) -> Option<()> {
        match path.filter(|_| len >= LEAST_BYTES) {
            Some([]) => {
                encode_varint(0, copy);
                let place = proto::Tensor { left_in_file: vec![self.position, len], ..Default::default() };
                copy.extend(place.encode_to_vec());
                self.position += len;
                self.file.seek_relative(len.try_into().ok()?).ok()
            }
            Some(path) => {
                let inner = self.message(self.position + len, path)?;
                encode_varint(inner.len() as u64, copy);
                copy.extend(inner);
                Some(())
            }
            None => {
                encode_varint(len, copy);
                self.copy(len, copy)
            }
        }
    }

    fn copy(&mut self, len: u64, copy: &mut Vec<u8>) -> Option<()> {
        self.position += len;
        (self.file.by_ref().take(len).read_to_end(copy).ok()? as u64 == len).then_some(())
    }

    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let mut byte = [0];
            self.file.read_exact(&mut byte).ok()?;
            self.position += 1;
            number |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Some(number);
            }
        }
        None
    }
}
