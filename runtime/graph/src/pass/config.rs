/// Which passes a function runs.
#[derive(Clone, Debug, Default)]
pub struct Config {}
