//! A context's runtimes, what it has compiled on them, and what they have cost.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Prepared, Runtime};
use crate::error::error;
use crate::op::{Form, OpDef};
use crate::{Context, DType, Error, Result};

// The name becomes a link section, so it carries the version.
#[doc(hidden)]
#[linkme::distributed_slice]
pub static OPSMITH_0_1_RUNTIMES: [fn() -> Arc<dyn Runtime>];

/// The most eager calls whose compiled form a context keeps. The one that has been idle longest goes first.
pub const MOST_CACHED: usize = 256;

/// What one op, or one region of a function, has cost on the fallback.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The names of its ops.
    pub name: String,
    /// How often it ran.
    pub calls: u64,
    /// How long that took in all, without loading and compiling.
    pub time: Duration,
}

#[derive(Default)]
pub(super) struct Tally {
    calls: AtomicU64,
    nanoseconds: AtomicU64,
}

impl Tally {
    pub fn add(&self, time: Duration) {
        self.calls.fetch_add(1, Relaxed);
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }
}

/// All the bytes that a value feeds a hasher, so that nothing is cloned to look it up.
#[derive(Default)]
pub(super) struct Key(SmallVec<[u8; 192]>);

impl Hasher for Key {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.0.extend_from_slice(bytes);
        }
    }

    #[inline]
    fn write_u8(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// Nearly all are small lengths and tags, which take one byte. A larger one follows a byte that none of those is.
    #[inline]
    fn write_usize(&mut self, number: usize) {
        let short = u8::try_from(number).unwrap_or(u8::MAX);
        self.0.push(short);
        if short == u8::MAX {
            self.write(&number.to_ne_bytes());
        }
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes are the key")
    }
}

struct Cached {
    prepared: Arc<Prepared>,
    last_use: AtomicU64,
}

pub(crate) struct Fallbacks {
    /// The context's own, and then those that are linked in.
    runtimes: Vec<Arc<dyn Runtime>>,
    cache: RwLock<FxHashMap<Box<[u8]>, Cached>>,
    /// How many programs have been compiled. It serves as the cache's clock, so a hit writes little.
    compiled: AtomicU64,
    tallies: Mutex<BTreeMap<String, Arc<Tally>>>,
}

impl Fallbacks {
    pub fn new(own: &[Arc<dyn Runtime>]) -> Self {
        let mut linked: Vec<_> = OPSMITH_0_1_RUNTIMES.iter().map(|runtime| runtime()).collect();
        linked.sort_by_key(|runtime| runtime.prefix());
        let mut seen = BTreeSet::new();
        let runtimes =
            own.iter().rev().cloned().chain(linked).filter(|runtime| seen.insert(runtime.prefix()));
        Self {
            runtimes: runtimes.collect(),
            cache: RwLock::default(),
            compiled: AtomicU64::new(0),
            tallies: Mutex::default(),
        }
    }

    pub(super) fn cached(&self, key: &Key) -> Option<Arc<Prepared>> {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        let found = cache.get(&key.0[..])?;
        found.last_use.store(self.compiled.load(Relaxed), Relaxed);
        Some(found.prepared.clone())
    }

    pub(super) fn keep(&self, key: &Key, prepared: Prepared) -> Arc<Prepared> {
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        let idlest = (cache.len() >= MOST_CACHED)
            .then(|| cache.iter().min_by_key(|(_, cached)| cached.last_use.load(Relaxed)))
            .flatten()
            .map(|(key, _)| key.clone());
        let evicted = idlest.and_then(|key| cache.remove(&key));
        let (prepared, last_use) = (Arc::new(prepared), self.compiled.fetch_add(1, Relaxed).into());
        let replaced = cache.insert(key.0[..].into(), Cached { prepared: prepared.clone(), last_use });
        // Freeing a program is the other runtime's work, which no lock should wait for.
        drop((cache, evicted, replaced));
        prepared
    }

    pub(super) fn tally(&self, name: String) -> Arc<Tally> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_default().clone()
    }
}

impl Context {
    /// The runtime whose ops have this prefix.
    pub fn fallback_runtime(&self, prefix: &str) -> Result<Arc<dyn Runtime>> {
        let runtimes = &self.fallback_state().runtimes;
        runtimes.iter().find(|runtime| runtime.prefix() == prefix).cloned().ok_or_else(|| {
            let known: Vec<_> = runtimes.iter().map(|runtime| runtime.prefix()).collect();
            error!(
                Unsupported,
                "no fallback runtime has the prefix {prefix:?} (there are: {known:?}); turn on opsmith's \
                 feature `onnxruntime` or `tensorflow`, or give the context a runtime"
            )
        })
    }

    /// The first runtime that may run `op` when its type parameter is `dtype`, whether or not the context allows that.
    /// None gets an op that is stateful or updates an input.
    pub fn stand_in_for(&self, op: &OpDef, dtype: DType) -> Option<Arc<dyn Runtime>> {
        let signature = op.signature();
        let is_pure = !signature.traits.stateful
            && signature.inputs.iter().all(|input| input.form != Form::InPlace && !input.is_resource());
        let mut runtimes = self.fallback_state().runtimes.iter();
        runtimes
            .find(|runtime| is_pure && dtype != DType::Opaque && runtime.stands_in_for(op, dtype))
            .cloned()
    }

    /// What has run on a fallback runtime, on all threads since the context was built, the longest first.
    pub fn fallbacks(&self) -> Vec<Usage> {
        let tallies = self.fallback_state().tallies.lock().unwrap_or_else(PoisonError::into_inner);
        let usage = |(name, tally): (&String, &Arc<Tally>)| Usage {
            name: name.clone(),
            calls: tally.calls.load(Relaxed),
            time: Duration::from_nanos(tally.nanoseconds.load(Relaxed)),
        };
        let mut all: Vec<_> = tallies.iter().map(usage).filter(|usage| usage.calls > 0).collect();
        all.sort_by_key(|usage| std::cmp::Reverse(usage.time));
        all
    }

    /// Frees what has been compiled for eager fallback calls. A function's regions go with its plans.
    pub fn trim_fallbacks(&self) {
        let cache =
            std::mem::take(&mut *self.fallback_state().cache.write().unwrap_or_else(PoisonError::into_inner));
        drop(cache);
    }
}

/// The error for ops that need the fallback where it is turned off.
pub fn forbidden(names: &[impl AsRef<str>]) -> Error {
    let listed: String = names.iter().map(|name| format!("\n  {}", name.as_ref())).collect();
    error!(
        Unsupported,
        "the fallback is turned off, and these have no native kernel:{listed}\nDeclare them, or allow the fallback"
    )
}

/// Errors and reports hold the names of ops for ever, so each distinct one is kept once.
pub(super) fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let kept = String::leak(name.to_owned());
        names.insert(kept);
        kept
    })
}
