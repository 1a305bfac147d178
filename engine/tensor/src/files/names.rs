//! Picking one tensor of a file that holds several.

use vkreduce_api::Result;

use crate::invalid;

/// How many names an error lists.
const LISTED: usize = 20;

/// The name that is wanted, which may be left out where there is only one. `extension` is the file's.
pub fn pick(wanted: Option<&str>, mut names: Vec<String>, extension: &str) -> Result<String> {
    let is_meant = |name: &String| wanted.map_or(names.len() == 1, |wanted| wanted == name);
    if let Some(index) = names.iter().position(is_meant) {
        return Ok(names.swap_remove(index));
    }
    // The likeliest first: those that share the longest start with what was asked for.
    let shared =
        |name: &str| name.bytes().zip(wanted.unwrap_or("").bytes()).take_while(|(a, b)| a == b).count();
    names.sort_by_cached_key(|name| (std::cmp::Reverse(shared(name)), name.clone()));
    let more =
        if names.len() > LISTED { format!(", and {} more", names.len() - LISTED) } else { String::new() };
    let fault = wanted.map_or(format!("name a tensor, as FILE.{extension}:TENSOR"), |name| {
        format!("there is no tensor `{name}`")
    });
    let listed = if names.is_empty() { "none".into() } else { names[..names.len().min(LISTED)].join(", ") };
    invalid!("{fault}; the file holds {listed}{more}");
}
