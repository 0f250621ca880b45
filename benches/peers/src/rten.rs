//! Whole models in rten.

use std::path::Path;

use rten::{Model, ModelOptions, Value};

use crate::{Feed, Prepared, Result, runner};

fn load(path: &Path) -> Result<Model> {
    Ok(ModelOptions::with_all_ops().prepack_weights(true).load_file(path)?)
}

/// rten holds every integer as an `i32`.
fn value(Feed { input, is_integer, .. }: &Feed) -> Result<Value> {
    Ok(if *is_integer {
        Value::from_shape(&input.shape, input.values.iter().map(|&value| value as i32).collect())?
    } else {
        Value::from_shape(&input.shape, input.values.clone())?
    })
}

/// Runs the model, for its first output. If `is_cold`, each call loads it too.
pub fn model(path: &Path, feeds: &[Feed], is_cold: bool) -> Prepared {
    let (path, loaded) = (path.to_owned(), load(path)?);
    let inputs =
        feeds.iter().map(|feed| Ok((feed.name.clone(), value(feed)?))).collect::<Result<Vec<_>>>()?;
    let run = move |model: &Model| -> Result<Vec<Value>> {
        let inputs = inputs.iter().map(|(name, value)| Ok((model.node_id(name)?, value.into())));
        Ok(model.run(inputs.collect::<Result<_>>()?, model.output_ids(), None)?)
    };
    runner(
        move || if is_cold { run(&Model::load_file(&path)?) } else { run(&loaded) },
        |mut outputs| Ok(outputs.swap_remove(0).into_tensor().ok_or("it is not of `f32`")?.into_data()),
    )
}
