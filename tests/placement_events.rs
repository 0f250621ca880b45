//! The placer's `tracing` events. A subscriber that takes `TRACE` sends every call of its process
//! through the placer, so these are kept apart from the tests of the short paths.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use opsmith::placement::{CopyPolicy, with_copy_policy};
use opsmith::prelude::*;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// Keeps a line for each event up to a level.
struct Lines(Level, Arc<Mutex<Vec<String>>>);

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "opsmith::placement" && *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<tracing::level_filters::LevelFilter> {
        Some(self.0.into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
            write!(line, " | {field}={value:?}").unwrap()
        });
        // A subscriber may use the library.
        self.1.lock().unwrap().push(with_device("cpu", || Ok(line)).unwrap());
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn logged(level: Level, work: impl FnOnce() -> Result<Tensor>) -> Result<Vec<String>> {
    let lines = Arc::default();
    let context = Context::builder().simulated_gpus(1).build()?;
    tracing::subscriber::with_default(Lines(level, Arc::clone(&lines)), || context.enter(work))?;
    Ok(lines.lock().unwrap().clone())
}

#[op(general, forwards, colocation_exempt)]
fn twice(x: Tensor);

opsmith::colocation_exempt!(twice);

// One test, since the level that is in force belongs to the process.
#[test]
fn each_level_has_its_events() -> Result<()> {
    let x = Tensor::from_slice(&[1f32, 2.0]);
    (-&x)?;
    assert_eq!(
        logged(Level::TRACE, || -&x)?,
        [
            "TRACE | message=neg on CPU:0: it follows its inputs | op=\"neg\" | device=CPU:0 | rule=FollowsInputs | copies=0 | bytes=0"
        ]
    );
    assert_eq!(
        logged(Level::DEBUG, || with_device("gpu", || ops::neg((-x.clone())?)))?,
        [
            "DEBUG | message=neg on simulated GPU:0: requested; copied `x` from CPU:0 to simulated GPU:0 (8 bytes) \
          | op=\"neg\" | device=simulated GPU:0 | rule=Requested | copies=1 | bytes=8"
        ]
    );

    // The second use of `x` finds its mirror, and so has nothing to warn of.
    let warned = || with_copy_policy(CopyPolicy::Warn, || with_device("gpu", || &x + &x));
    assert_eq!(
        logged(Level::WARN, warned)?,
        ["WARN | message=copying `a` from CPU:0 to simulated GPU:0 | op=\"add\""]
    );

    let lines = logged(Level::WARN, || twice(twice(&x)?))?;
    assert!(
        matches!(&lines[..], [line] if line.matches(file!()).count() == 2 && line.contains("exempted at")),
        "{lines:?}"
    );
    Ok(())
}
