//! NumPy's `.npy`. It has no bfloat16: that is the two-byte void type, as `ml_dtypes` saves it.

use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use vkreduce_api::{Result, Type};

use crate::error::{OrInvalid, unsupported_type};
use crate::{Array, invalid};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own reader refuses headers past 10,000 bytes.
const LONGEST_HEADER: u32 = 1 << 16;

/// A plain type's header has two.
const MOST_BRACKETS: usize = 6;

fn kind(dtype: Type) -> TypeChar {
    match dtype {
        Type::Bfloat16 => TypeChar::RawData,
        Type::Bool => TypeChar::Bool,
        _ if dtype.is_float() => TypeChar::Float,
        _ if dtype.is_signed() => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}

/// Refuses a header that would be slow to parse: the parser's time doubles with each level of nesting.
fn check_header(file: &[u8]) -> Result<()> {
    let (length, text) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ref text @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), text),
        Some(&[_, _, a, b, c, d, ref text @ ..]) => (u32::from_le_bytes([a, b, c, d]), text),
        _ => return Ok(()),
    };
    if length > LONGEST_HEADER {
        invalid!("the .npy header claims more than {LONGEST_HEADER} bytes");
    }
    if text.iter().take(length as usize).filter(|byte| b"{[(".contains(byte)).count() > MOST_BRACKETS {
        invalid!("the .npy header is broken, or has a structured type, which is not supported");
    }
    Ok(())
}

pub fn parse(file: &Bytes) -> Result<Array> {
    check_header(file)?;
    let mut data = &file[..];
    let header = NpyHeader::from_reader(&mut data).or_invalid("the .npy header is broken or cut off")?;
    let DType::Plain(stated) = header.dtype() else { return Err(unsupported_type(header.dtype().descr())) };
    let matches =
        |dtype: &&Type| kind(**dtype) == stated.type_char() && dtype.size() as u64 == stated.size_field();
    let dtype = *Type::ALL.iter().find(matches).ok_or_else(|| unsupported_type(&stated))?;
    let shape: Vec<i64> =
        header.shape().iter().map(|&extent| i64::try_from(extent).unwrap_or(i64::MAX)).collect();

    let mut array = Array::new(dtype, shape, file.slice_ref(data))?;
    if stated.endianness() == Endianness::Big {
        let swapped: Vec<u8> =
            array.bytes().chunks(dtype.size()).flat_map(|element| element.iter().rev()).copied().collect();
        array = Array::new(dtype, array.shape().to_vec(), swapped)?;
    }
    if header.order() == Order::Fortran { to_row_major(&array) } else { Ok(array) }
}

fn to_row_major(array: &Array) -> Result<Array> {
    let (size, shape) = (array.dtype().size(), array.shape());
    let mut bytes = Vec::with_capacity(array.bytes().len());
    for mut index in 0..array.elements() {
        let mut source = 0;
        for &extent in shape.iter().rev() {
            source = source * extent as usize + index % extent as usize;
            index /= extent as usize;
        }
        bytes.extend_from_slice(&array.bytes()[source * size..][..size]);
    }
    Array::new(array.dtype(), shape.to_vec(), bytes)
}

/// What goes before the array's bytes.
pub fn header(array: &Array) -> Vec<u8> {
    let (size, shape) =
        (array.dtype().size(), array.shape().iter().map(|extent| format!("{extent},")).collect::<String>());
    let order = if size == 1 { '|' } else { '<' };
    let text = format!(
        "{{'descr': '{order}{}{size}', 'fortran_order': False, 'shape': ({shape})}}",
        kind(array.dtype())
    );
    let length = (MAGIC.len() + 4 + text.len() + 1).next_multiple_of(64) - MAGIC.len() - 4;
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), format!("{text:0$}\n", length - 1).as_bytes()].concat()
}
