//! What a thread can attach to the functions that it runs: a cancel flag, and a profile.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opsmith_core::Result;
use opsmith_core::placement::NotAFuture;
use rustc_hash::FxHashMap;

use crate::error;

/// The calls and the time, by name.
type Rows = FxHashMap<String, (u64, Duration)>;

#[derive(Clone, Default)]
pub(super) struct Watch {
    flags: Vec<Arc<AtomicBool>>,
    rows: Vec<Rc<RefCell<Rows>>>,
}

thread_local! {
    static WATCH: RefCell<Option<Rc<Watch>>> = const { RefCell::new(None) };
}

impl Watch {
    #[inline]
    pub fn current() -> Option<Rc<Self>> {
        WATCH.try_with(|watch| watch.borrow().clone()).ok()?
    }

    fn around<R>(change: impl FnOnce(&mut Self), work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Rc<Watch>>);

        impl Drop for Restore {
            fn drop(&mut self) {
                WATCH.set(self.0.take());
            }
        }

        let mut watch = Self::current().map(Rc::unwrap_or_clone).unwrap_or_default();
        change(&mut watch);
        let _restore = Restore(WATCH.replace(Some(Rc::new(watch))));
        work()
    }

    pub fn check(&self) -> Result<()> {
        if self.flags.iter().any(|flag| flag.load(Relaxed)) {
            return Err(error!(Cancelled, "the run was cancelled; clear its flag to run again"));
        }
        Ok(())
    }

    /// The time, if a profile wants it.
    pub fn start(&self) -> Option<Instant> {
        (!self.rows.is_empty()).then(Instant::now)
    }

    /// Books the time since `start` under `name`.
    pub fn book(&self, start: Option<Instant>, name: impl FnOnce() -> String) {
        let Some(time) = start.map(|start| start.elapsed()) else { return };
        let name = name();
        for rows in &self.rows {
            let mut rows = rows.borrow_mut();
            let row = rows.entry(name.clone()).or_default();
            *row = (row.0 + 1, row.1 + time);
        }
    }
}

pub(crate) fn check_cancelled() -> Result<()> {
    Watch::current().map_or(Ok(()), |watch| watch.check())
}

/// Runs `work`, and books its time under `name` if there is a profile.
pub(crate) fn timed<R>(name: &str, work: impl FnOnce() -> R) -> R {
    let Some(watch) = Watch::current() else { return work() };
    let (start, result) = (watch.start(), work());
    watch.book(start, || name.to_owned());
    result
}

/// Stops the functions and loops that `work` runs on this thread once any thread sets `flag`.
///
/// The flag is read between ops, so the op that is running finishes. The error is of kind
/// `Cancelled`, and effects that have happened stay.
pub fn with_cancel_flag<R: NotAFuture<M>, M>(
    flag: &Arc<AtomicBool>,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    Watch::around(|watch| watch.flags.push(flag.clone()), work)
}

/// Runs `work`, and says where the functions that it called on this thread spent their time.
pub fn profile<R: NotAFuture<M>, M>(work: impl FnOnce() -> Result<R>) -> (Result<R>, Profile) {
    let booked = Rc::default();
    let result = Watch::around(|watch| watch.rows.push(Rc::clone(&booked)), work);
    let mut rows: Vec<_> =
        booked.take().into_iter().map(|(name, (calls, time))| ProfileRow { name, calls, time }).collect();
    rows.sort_by(|a, b| (b.time, &a.name).cmp(&(a.time, &b.name)));
    (result, Profile { rows })
}

/// The time of each op, the longest first.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// One for each op or fused chain. `(planning)` is the passes, and `(binding)` the work for new shapes.
    pub rows: Vec<ProfileRow>,
}

/// All calls of one op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The op's name.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// How long that took in all.
    pub time: Duration,
}

impl ProfileRow {
    /// Whether a fallback runtime ran it. The name is then `fallback{..}`, with the ops in the braces.
    pub fn is_fallback(&self) -> bool {
        self.name.starts_with("fallback{")
    }
}

impl Profile {
    /// The time of all rows.
    pub fn total(&self) -> Duration {
        self.rows.iter().map(|row| row.time).sum()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total().max(Duration::from_nanos(1));
        write!(f, "{:>10}  {:>6}  {:>8}  op", "time", "share", "calls")?;
        for ProfileRow { name, calls, time } in &self.rows {
            write!(f, "\n{time:>10.1?}  {:>5.1}%  {calls:>8}  {name}", 100.0 * time.div_duration_f64(total))?;
        }
        let fallbacks = || self.rows.iter().filter(|row| row.is_fallback());
        if let calls @ 1.. = fallbacks().map(|row| row.calls).sum::<u64>() {
            let share = fallbacks().map(|row| row.time).sum::<Duration>().div_duration_f64(total);
            write!(f, "\nfallbacks: {calls} calls, {:.1}% of the time", 100.0 * share)?;
        }
        Ok(())
    }
}
