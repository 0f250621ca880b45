use opsmith::Result;

use crate::arguments::Opt;
use crate::{files, terminal};

pub fn opt(Opt { setup, dot, report }: &Opt) -> Result<()> {
    setup.enter(|| {
        let model = super::load(setup)?;
        let (module, passes) = super::optimize(&model, &files::read_inputs(&setup.inputs, &model)?)?;
        if *report {
            terminal::complain(&passes.to_string());
        }
        terminal::print(if *dot { module.to_dot() } else { module.to_string() }.trim_end())
    })
}
