//! `vkreduce run`.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use vkreduce_tensor::{Array, files};

use crate::arguments::{Format, Run};
use crate::session::Session;
use crate::{model, print};

pub fn run(session: &Session, arguments: &Run, out: &mut impl Write) -> Result<()> {
    let model = model::load(session, &arguments.model, "")?;
    let results = model.run(&model::read_inputs(&model, &arguments.inputs)?.lent())?;
    let arrays = results.into_iter().map(|(info, data)| Array::new(info.dtype, info.shape, data));
    let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
    let mut outputs = model.outputs().iter().map(|port| &port.name).zip(&arrays);
    let Some(folder) = &arguments.output else {
        return outputs.try_for_each(|(name, array)| print::array(out, name, array));
    };
    if files::is_standard_stream(folder) {
        ensure!(
            matches!(arguments.format, Format::Npy),
            "standard output takes only .npy: leave out --format"
        );
        return print::save(&Vec::from_iter(
            outputs.map(|(name, array)| (folder.clone(), name.as_str(), array)),
        ));
    }
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    let extension = match arguments.format {
        Format::Npy => "npy",
        Format::Pb => "pb",
    };
    let files = outputs.enumerate().map(|(index, (name, array))| {
        (folder.join(format!("output_{index}.{extension}")), name.as_str(), array)
    });
    print::save(&files.collect::<Vec<_>>())
}
