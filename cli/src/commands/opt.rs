use opsmith::Result;

use crate::arguments::Opt;
use crate::terminal;

pub fn opt(Opt { setup, dot, report }: &Opt) -> Result<()> {
    setup.enter(|| {
        let (module, passes) = super::optimize(setup)?;
        if *report {
            terminal::complain(&passes.to_string());
        }
        terminal::print(if *dot { module.to_dot() } else { module.to_string() }.trim_end())
    })
}
