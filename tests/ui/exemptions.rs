//! Only an op that exists can be exempted.

opsmith::colocation_exempt!(opsmith::ops::identiti);

fn main() {}
