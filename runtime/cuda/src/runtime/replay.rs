//! Repeats a tape as a CUDA graph.
//!
//! A graph holds addresses and no memory. It is recorded when a run has the addresses of an earlier
//! one, and launched only by a run that has exactly those. The pool makes that the usual case.
#![expect(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use opsmith_core::Result;
use opsmith_core::accelerator::Sink;
use smallvec::SmallVec;

use super::controls::{Event, allows_tf32, count, uses_graphs};
use super::session::{Fault, Session, Supply, check_faults};
use crate::driver::{Gpu, Graph, Lane};

/// The most graphs of one tape, and the most runs that it remembers. Threads that run it at once each need one.
const MOST_GRAPHS: usize = 8;

/// One launch is no quicker in a graph.
const LEAST_LAUNCHES: usize = 2;

/// Another library in the process can spoil a recording, by waiting for the whole GPU. So one is tried again.
const MOST_FAILURES: usize = 3;

/// All that the launches of a tape depend on.
type Key = SmallVec<[u64; 16]>;

type Faults = SmallVec<[Fault; 2]>;
type Jobs<'a> = &'a dyn Fn(&mut Sink<'_>) -> Result<()>;

/// What is known of one tape.
#[derive(Debug, Default)]
pub(super) struct Replay(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// The bytes of working memory and of fault records that a run needs.
    needs: [usize; 2],
    /// The runs that had no graph, and the graphs. The latest of each is first.
    seen: VecDeque<Key>,
    graphs: VecDeque<(Key, Graph, Faults)>,
    failed_recordings: usize,
}

impl Replay {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// As for [`Accelerator::replay`](opsmith_core::accelerator::Accelerator::replay).
    pub unsafe fn run(&self, gpu: &'static Gpu, addresses: &[u64], jobs: Jobs<'_>) -> Result<()> {
        let (_current, [scratch, records]) = (gpu.enter()?, self.lock().needs);
        let mut supplies = [Supply::new(gpu, scratch)?, Supply::new(gpu, records)?];
        let own = supplies.iter().map(Supply::address).chain([allows_tf32().into()]);
        let key: Key = addresses.iter().copied().chain(own).collect();
        let queue = |lane: &Lane, supplies: &mut [Supply; 2]| {
            // SAFETY: the lane is the GPU's, its context is current, and the caller's promise.
            unsafe {
                let mut session = Session::new(gpu, lane, supplies);
                jobs(&mut |op, job| session.run(op, job)).map(|()| (session.faults, session.launches))
            }
        };

        if self.lock().forget_run(&key) {
            let mut faults = Faults::new();
            match Graph::record(gpu, |lane| queue(lane, &mut supplies).map(|queued| faults = queued.0)) {
                Ok(graph) if supplies.iter().all(Supply::has_sufficed) => {
                    self.lock().keep(key.clone(), graph, faults)
                }
                // It has addresses that are not in the key. The run below finds out what is needed.
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(target: crate::LOG_TARGET, "a function runs without a CUDA graph: {error}");
                    self.lock().failed_recordings += 1;
                }
            }
        }
        // SAFETY: the key is that of this run, whose memory is all alive.
        let launched = unsafe { self.lock().launch(&key) }?;
        let faults = match launched {
            Some(faults) => faults,
            None => {
                let (faults, launches) = queue(&gpu.lane, &mut supplies)?;
                self.lock().note_run(key, launches, &supplies);
                faults
            }
        };
        // SAFETY: the supplies still hold the records.
        unsafe { check_faults(gpu, &faults) }
    }
}

impl State {
    /// Whether a run with this key has been noted, and so a graph is worth making.
    fn forget_run(&mut self, key: &Key) -> bool {
        let position = self.seen.iter().position(|seen| seen == key);
        position.and_then(|position| self.seen.remove(position)).is_some()
            && uses_graphs()
            && self.failed_recordings < MOST_FAILURES
    }

    fn note_run(&mut self, key: Key, launches: usize, supplies: &[Supply; 2]) {
        self.needs.iter_mut().zip(supplies).for_each(|(needs, supply)| *needs = supply.needed.max(*needs));
        if launches >= LEAST_LAUNCHES && self.graphs.iter().all(|graph| graph.0 != key) {
            self.seen.truncate(MOST_GRAPHS - 1);
            self.seen.push_front(key);
        }
    }

    fn keep(&mut self, key: Key, graph: Graph, faults: Faults) {
        count(Event::Recorded);
        self.graphs.truncate(MOST_GRAPHS - 1);
        self.graphs.push_front((key, graph, faults));
    }

    /// Launches the graph of this key, if there is one, and gives its faults.
    ///
    /// # Safety
    /// The memory that the key stands for is alive, and the GPU's context is current.
    unsafe fn launch(&mut self, key: &Key) -> Result<Option<Faults>> {
        let Some(position) = self.graphs.iter().position(|graph| graph.0 == *key).filter(|_| uses_graphs())
        else {
            return Ok(None);
        };
        self.graphs.make_contiguous()[..=position].rotate_right(1);
        let (_, graph, faults) = &self.graphs[0];
        // SAFETY: the caller's promise, and the tape keeps the kernels.
        unsafe { graph.launch() }?;
        count(Event::Replayed);
        Ok(Some(faults.clone()))
    }
}
