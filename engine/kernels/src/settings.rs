//! Named numbers, and the "name=value,name=value" strings of the draft extension that set them.

use vkreduce_api::{Error, Result};

/// Declares a struct of numbers with its `DEFAULT`, and `settings` for [`apply`].
macro_rules! settings {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident = $default:expr,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name { $($(#[$doc])* pub(crate) $field: u64,)* }

        impl $name {
            const DEFAULT: Self = Self { $($field: $default,)* };

            /// For [`crate::settings::apply`].
            pub fn settings(&mut self) -> Vec<(&'static str, &mut u64)> {
                vec![$((stringify!($field), &mut self.$field),)*]
            }
        }
    };
}
pub(crate) use settings;

/// Sets each named field. A value has at most 32 bits, so that products of two do not overflow.
pub fn apply(settings: &str, fields: &mut [(&str, &mut u64)]) -> Result<()> {
    for setting in settings.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        let parsed =
            setting.split_once('=').and_then(|(name, value)| Some((name, value.parse::<u32>().ok()?)));
        let (name, value) =
            parsed.ok_or_else(|| Error::invalid(format!("`{setting}` is not name=number")))?;
        match fields.iter_mut().find(|(known, _)| *known == name) {
            Some((_, field)) => **field = value.into(),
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

/// A forced choice, where 0 leaves it to the planner.
pub(crate) fn forced_or(forced: u64, own: u64) -> u64 {
    if forced == 0 { own } else { forced }
}
