//! An async block would run after its scope has ended.

fn main() {
    let _ = opsmith::with_device("cpu", || Ok(async {}));
}
