use opsmith::Result;

use super::{by_name, load};
use crate::arguments::Run;
use crate::{files, terminal};

pub fn run(Run { setup, outputs: destination, check_passes }: &Run) -> Result<()> {
    setup.enter(|| {
        let mut model = load(setup)?;
        if *check_passes {
            model = model.with_config(setup.config()?.checked(Default::default()));
        }
        destination.iter().try_for_each(|path| files::check_destination(path, &model))?;
        let inputs = files::read_inputs(&setup.inputs, &model)?;
        let progress = terminal::spinner("running the model");
        let outputs = files::flatten(&model.run(by_name(&inputs))?)?;
        drop(progress);
        match destination {
            Some(path) => files::write_outputs(path, &outputs),
            None => {
                outputs.iter().try_for_each(|(name, tensor)| terminal::print(&format!("{name:?}:\n{tensor}")))
            }
        }
    })
}
