//! Small choices that the targets share.

use arbitrary::Unstructured;

/// Mostly a small number, and now and then one at an edge.
pub fn number(data: &mut Unstructured) -> arbitrary::Result<i64> {
    Ok(match data.arbitrary::<u8>()? {
        byte @ ..200 => 1 + i64::from(byte % 5),
        byte @ ..225 => i64::from(byte % 70),
        byte @ ..235 => -i64::from(byte % 4),
        _ => *data.choose(&[
            0,
            1025,
            70_001,
            1 << 24,
            1 << 31,
            (1 << 32) + 1,
            1 << 47,
            1 << 62,
            i64::MAX,
            i64::MIN,
        ])?,
    })
}

pub fn rarely<T>(
    data: &mut Unstructured,
    make: impl FnOnce(&mut Unstructured) -> arbitrary::Result<T>,
) -> arbitrary::Result<Option<T>> {
    if data.arbitrary::<u8>()? < 224 { Ok(None) } else { make(data).map(Some) }
}
