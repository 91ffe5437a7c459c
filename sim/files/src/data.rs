//! The bytes of one array, little-endian and in C order whatever the file has.

use std::io::{self, Read};
use std::path::Path;

use ndarray::{ArrayView, IxDyn};

use super::entry::{Entry, Layout};
use crate::error::ensure;
use crate::{Error, Result, limits};

/// The bytes of one array that are still to be read.
pub(super) struct Data<'a> {
    input: Box<dyn Read + 'a>,
    pub left: u64,
    swap: Option<usize>,
    path: &'a Path,
}

impl<'a> Data<'a> {
    /// Only Fortran order needs all the bytes in memory.
    pub fn new(
        input: Box<dyn Read + 'a>,
        entry: &Entry,
        layout: Layout,
        path: &'a Path,
    ) -> Result<Self> {
        let mut data = Self {
            input,
            left: entry.bytes,
            swap: layout.big_endian_word,
            path,
        };
        if !layout.fortran_order || entry.bytes == 0 {
            return Ok(data);
        }
        let reordered = to_c_order(&data.whole()?, &entry.shape)?;
        Ok(Self {
            input: Box::new(io::Cursor::new(reordered)),
            left: entry.bytes,
            swap: None,
            path,
        })
    }

    /// Fills as much of `buffer` as there is data for. Its length must be a multiple of the element size.
    pub fn next<'b>(&mut self, buffer: &'b mut [u8]) -> Result<&'b mut [u8]> {
        let length = self.left.min(buffer.len() as u64) as usize;
        let chunk = &mut buffer[..length];
        self.input.read_exact(chunk).map_err(Error::io(self.path))?;
        self.left -= length as u64;
        if self.left == 0 {
            // An archive tests its checksum only on reaching the end.
            let more = self.input.read(&mut [0]).map_err(Error::io(self.path))?;
            ensure!(
                more == 0,
                "{}: an array is longer than its archive says",
                self.path.display()
            );
        }
        if let Some(word) = self.swap {
            chunk.chunks_exact_mut(word).for_each(<[u8]>::reverse);
        }
        Ok(chunk)
    }

    pub fn whole(&mut self) -> Result<Vec<u8>> {
        let (path, size) = (self.path.display(), self.left);
        ensure!(
            size <= limits::HOST_BYTES,
            "{path}: an array of {size} bytes passes the limit of {} on host memory",
            limits::HOST_BYTES
        );
        let mut bytes = bytemuck::try_zeroed_vec(size as usize)
            .map_err(|()| Error::invalid(format!("{path}: the host cannot spare {size} bytes")))?;
        self.next(&mut bytes)?;
        Ok(bytes)
    }
}

fn to_c_order(bytes: &[u8], shape: &[usize]) -> Result<Vec<u8>> {
    fn transposed<const SIZE: usize>(bytes: &[u8], reversed: &[usize]) -> Result<Vec<u8>> {
        let view = ArrayView::from_shape(IxDyn(reversed), bytes.as_chunks::<SIZE>().0)
            .map_err(Error::invalid)?
            .reversed_axes();
        Ok(view
            .as_standard_layout()
            .into_owned()
            .into_raw_vec_and_offset()
            .0
            .into_flattened())
    }
    let reversed: Vec<usize> = shape.iter().rev().copied().collect();
    match bytes.len() / shape.iter().product::<usize>() {
        2 => transposed::<2>(bytes, &reversed),
        4 => transposed::<4>(bytes, &reversed),
        8 => transposed::<8>(bytes, &reversed),
        size => {
            // An element's bytes are one more axis, which stays last.
            let view = ArrayView::from_shape(IxDyn(&[&reversed[..], &[size]].concat()), bytes)
                .map_err(Error::invalid)?;
            let axes: Vec<usize> = (0..shape.len()).rev().chain([shape.len()]).collect();
            Ok(view.permuted_axes(axes).iter().copied().collect())
        }
    }
}
