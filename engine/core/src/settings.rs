//! The "name=value,name=value" strings of the draft extension.

use vkreduce_api::{Error, Result};

/// Sets each named field.
pub fn apply(settings: &str, fields: &mut [(&str, &mut u32)]) -> Result<()> {
    for setting in settings.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        let parsed = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
        let (name, value) =
            parsed.ok_or_else(|| Error::invalid(format!("`{setting}` is not name=number")))?;
        match fields.iter_mut().find(|(known, _)| *known == name) {
            Some((_, field)) => **field = value,
            None => {
                let names: Vec<_> = fields.iter().map(|(known, _)| *known).collect();
                return Err(Error::invalid(format!(
                    "there is no setting `{name}`: use {}",
                    names.join(", ")
                )));
            }
        }
    }
    Ok(())
}
