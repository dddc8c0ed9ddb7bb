//! NumPy's .npy files, as tensors in host memory.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, TypeStr, WriteOptions, WriterBuilder};
use wootz::{DType, Device, Layout, Order, Spec, Tensor};

use crate::error::{Result, bad_input, in_file};
use crate::progress;

/// Room for the header of any array of numbers with 64 axes.
const HEADER_LIMIT: u64 = 4096;
const MOST_BRACKETS: usize = 8;
/// Data moves in pieces of this size, for the progress bar's sake.
const PIECE_BYTES: usize = 1 << 22;

/// As in `f4`. The format has none for `bf16`.
pub fn type_code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::Bf16 => return None,
        DType::Bool => 'b',
        _ if dtype.is_complex() => 'c',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.size()))
}

pub fn read(path: &Path) -> Result<Tensor> {
    let name = path.display();
    let file = File::open(path).map_err(in_file(path))?;
    let metadata = file.metadata().map_err(in_file(path))?;
    let mut reader = BufReader::new(file);
    let header = read_header(&mut reader)
        .map_err(|error| bad_input!("{name} is not a readable .npy file: {error}"))?;
    let (spec, swapped) = interpret(&header).map_err(|error| bad_input!("{name}: {error}"))?;

    let size = spec.layout().len() * spec.dtype().size();
    let cut_short =
        || bad_input!("{name} is cut short: shape {:?} needs {size} bytes", spec.shape());
    if metadata.is_file()
        && metadata.len() < reader.stream_position().map_err(in_file(path))? + size as u64
    {
        return Err(cut_short());
    }
    let mut tensor = Tensor::zeros(Device::cpu()?.stream(), &spec)?;
    let bar = progress::bar(size as u64, format!("reading {name}"));
    for piece in bytes_of(&mut tensor).chunks_mut(PIECE_BYTES) {
        reader.read_exact(piece).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => in_file(path)(error).into(),
        })?;
        if swapped {
            let parts = if spec.dtype().is_complex() { 2 } else { 1 };
            piece.chunks_exact_mut(spec.dtype().size() / parts).for_each(<[u8]>::reverse);
        }
        bar.inc(piece.len() as u64);
    }
    Ok(tensor)
}

fn read_header(reader: &mut impl Read) -> io::Result<NpyHeader> {
    // The magic, the version, and the header's length or, from version 2 on, its lower half.
    let mut bytes = vec![0; 10];
    reader.read_exact(&mut bytes)?;
    let length = u64::from(u16::from_le_bytes([bytes[8], bytes[9]])) + 2 * u64::from(bytes[6] > 1);
    reader.take(length.min(HEADER_LIMIT)).read_to_end(&mut bytes)?;
    // The parser's time doubles with each level of these.
    if bytes.iter().filter(|byte| b"[{".contains(byte)).count() > MOST_BRACKETS {
        return Err(io::Error::other("it does not start as an array of plain numbers does"));
    }
    NpyHeader::from_reader(&bytes[..])
}

/// The array's spec, and whether its bytes are in the other order than the host's.
fn interpret(header: &NpyHeader) -> Result<(Spec, bool)> {
    let unsupported = || {
        bad_input!(
            "its element type is {}; wootz reads bool, integers, float16 to float64, complex64 and complex128",
            header.dtype().descr()
        )
    };
    let npyz::DType::Plain(stored) = header.dtype() else {
        return Err(unsupported());
    };
    let code = Some(format!("{}{}", stored.type_char(), stored.size_field()));
    let dtype =
        DType::ALL.iter().find(|&&dtype| type_code(dtype) == code).ok_or_else(unsupported)?;
    let extent = |&extent: &u64| usize::try_from(extent).unwrap_or(usize::MAX);
    let shape: Vec<_> = header.shape().iter().map(extent).collect();
    let layout = match header.order() {
        npyz::Order::C => Layout::row_major(&shape),
        npyz::Order::Fortran => Layout::column_major(&shape),
    };
    let native = [Endianness::of_machine(), Endianness::Irrelevant].contains(&stored.endianness());
    Ok((Spec::strided(*dtype, layout?), !native))
}

/// `tensor` is on the CPU, packed in that order.
pub fn write(to: &mut dyn Write, mut tensor: Tensor, order: Order) -> io::Result<()> {
    let code = type_code(tensor.dtype()).ok_or(io::ErrorKind::Unsupported)?;
    let endianness =
        if tensor.dtype().size() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let stored: TypeStr = format!("{endianness}{code}").parse().map_err(io::Error::other)?;
    let shape: Vec<_> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let to = WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(stored))
        .shape(&shape)
        .order(if order == Order::ColumnMajor { npyz::Order::Fortran } else { npyz::Order::C })
        .writer(to)
        .write_header_only()?;
    let bytes = bytes_of(&mut tensor);
    let mut to = progress::bar(bytes.len() as u64, "writing").wrap_write(to);
    bytes.chunks(PIECE_BYTES).try_for_each(|piece| to.write_all(piece))
}

/// The memory of a packed tensor on the CPU, so that large files need no second copy.
fn bytes_of(tensor: &mut Tensor) -> &mut [u8] {
    assert_eq!(tensor.stream().device().kind(), wootz::DeviceKind::Cpu);
    let span = tensor.spec().layout().span();
    assert_eq!((span.start, span.len()), (0, tensor.spec().layout().len()));
    let size = span.len() * tensor.dtype().size();
    // SAFETY: the tensor is borrowed whole, and its initialised elements fill these host bytes.
    // Kernels take any bits as an element: a bool is true if it is not zero.
    unsafe { std::slice::from_raw_parts_mut(tensor.view_mut().as_mut_ptr(), size) }
}
