//! NumPy's `.npy`. It has no bfloat16: that is the two-byte void type, as `ml_dtypes` saves it.

use py_literal::Value;
use vkreduce_api::{Error, Result, Type};

use super::listed::Listed;
use super::store::Store;
use super::tensor_file::{Order, TensorFile};
use crate::array::Array;
use crate::error::{OrInvalid, unsupported_type};
use crate::{invalid, unsupported};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own reader refuses headers past 10,000 bytes.
const LONGEST_HEADER: u32 = 1 << 16;

/// A plain type's header has two. The parser's time doubles with each level of nesting.
const MOST_BRACKETS: usize = 6;

const BROKEN: &str = "the .npy header is broken or cut off";

/// A type as NumPy writes it after the byte order, such as `f4`.
fn code(dtype: Type) -> String {
    let kind = match dtype {
        Type::Bfloat16 => 'V',
        Type::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", dtype.size())
}

/// The header's dictionary, and what follows it.
fn split_header(file: &Store) -> Result<(Value, Store)> {
    let (length, start) = match file.head(MAGIC.len() + 6)?.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (u32::from_le_bytes([a, b, 0, 0]), MAGIC.len() as u64 + 4),
        Some(&[2 | 3, _, a, b, c, d]) => (u32::from_le_bytes([a, b, c, d]), MAGIC.len() as u64 + 6),
        _ => invalid!("{BROKEN}: it does not start as versions 1 to 3 do"),
    };
    if length > LONGEST_HEADER {
        invalid!("the .npy header claims more than {LONGEST_HEADER} bytes");
    }
    let text = file.after(start).head(length as usize)?;
    if text.len() < length as usize {
        invalid!("{BROKEN}");
    }
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > MOST_BRACKETS {
        unsupported!("the .npy header is broken, or has a structured type, which is not supported");
    }
    let dictionary = String::from_utf8_lossy(&text).trim().parse().or_invalid(BROKEN)?;
    Ok((dictionary, file.after(start + u64::from(length))))
}

/// What a header says.
struct Header {
    /// As NumPy writes it, with its byte order.
    stated_type: String,
    shape: Vec<i64>,
    is_fortran: bool,
    data: Store,
}

impl Header {
    fn of(file: &Store) -> Result<Self> {
        let (dictionary, data) = split_header(file)?;
        let broken = |key: &str| Error::invalid(format!("{BROKEN}: its `{key}` is missing or wrong"));
        let entry = |key: &str| {
            let mut entries = dictionary.as_dict().into_iter().flatten();
            let found = entries.find(|(own, _)| own.as_string().is_some_and(|own| own == key));
            found.map(|(_, value)| value).ok_or_else(|| broken(key))
        };
        let stated = entry("descr")?;
        let stated_type = stated.as_string().cloned().unwrap_or_else(|| stated.to_string());
        let extent = |value: &Value| Some(i64::try_from(value.as_integer()?).unwrap_or(i64::MAX));
        let shape = entry("shape")?.as_tuple().and_then(|extents| extents.iter().map(extent).collect());
        let is_fortran = entry("fortran_order")?.as_boolean().ok_or_else(|| broken("fortran_order"))?;
        Ok(Self { stated_type, shape: shape.ok_or_else(|| broken("shape"))?, is_fortran, data })
    }

    fn dtype(&self) -> Result<Type> {
        let stated = &self.stated_type;
        // The byte order may be left out, or be `=`: both mean the reader's own.
        let stated_code = stated.strip_prefix(['<', '>', '=', '|']).unwrap_or(stated);
        match Type::ALL.iter().find(|&&dtype| code(dtype) == stated_code) {
            Some(&dtype) => Ok(dtype),
            None if ["V1", "f1"].contains(&stated_code) => {
                Err(unsupported_type(format!("{stated}, which is how float8 is saved,")))
            }
            None => Err(unsupported_type(stated)),
        }
    }

    fn open(&self) -> Result<TensorFile> {
        let order = Order { is_fortran: self.is_fortran, is_big_endian: self.stated_type.starts_with('>') };
        TensorFile::new(self.dtype()?, self.shape.clone(), order, self.data.clone())
    }
}

pub fn find(file: &Store) -> Result<TensorFile> {
    Header::of(file)?.open()
}

pub fn list(name: &str, file: &Store) -> Listed {
    match Header::of(file) {
        Ok(header) => {
            let dtype = header.dtype().map_or(header.stated_type.clone(), |dtype| dtype.to_string());
            Listed::stated(name, dtype, header.shape.clone(), header.open())
        }
        Err(error) => Listed::unreadable(name, error),
    }
}

/// What goes before the array's bytes.
pub fn header(array: &Array) -> Vec<u8> {
    let shape: String = array.shape().iter().map(|extent| format!("{extent},")).collect();
    let order = if array.dtype().size() == 1 { '|' } else { '<' };
    let text =
        format!("{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({shape})}}", code(array.dtype()));
    let length = (MAGIC.len() + 4 + text.len() + 1).next_multiple_of(64) - MAGIC.len() - 4;
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), format!("{text:0$}\n", length - 1).as_bytes()].concat()
}
