//! The one thread pool.
//!
//! A caller offers its job to the workers, does the job itself, and withdraws the offers that were
//! not taken. So it never waits for a worker to wake, and a call that finds the pool busy runs alone.
#![expect(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

/// How long a worker waits for the next op before it sleeps. Waking takes tens of microseconds.
const SPIN: Duration = Duration::from_micros(200);

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Send + std::any::Any>>>,
}

impl Job<'_> {
    fn take_part(&self, participant: usize) {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(participant))) {
            let mut first = self.panic.lock().unwrap_or_else(PoisonError::into_inner);
            // A second payload is leaked, since dropping it could unwind while the job is shared.
            std::mem::forget(first.replace(panic));
        }
    }
}

/// [`IDLE`], a job on offer, or [`BUSY`].
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const IDLE: *mut () = ptr::null_mut();
const BUSY: *mut () = ptr::without_provenance_mut(1);

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

static WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

fn spawn(participant: usize) -> Option<Worker> {
    let mailbox = Arc::new(Mailbox(AtomicPtr::new(IDLE)));
    let shared = Arc::clone(&mailbox);
    // Kernels built without optimisation have large frames.
    let builder = thread::Builder::new().name(format!("opsmith-{participant}")).stack_size(8 << 20);
    let handle = builder.spawn(move || serve(&shared.0, participant)).ok()?;
    Some(Worker { mailbox, thread: handle.thread().clone() })
}

fn serve(mailbox: &AtomicPtr<()>, participant: usize) {
    loop {
        // The pointer that the exchange gives is the live one, even if a withdrawn job had its address.
        if let Ok(job) = mailbox.compare_exchange(wait_for_offer(mailbox), BUSY, Acquire, Relaxed) {
            // SAFETY: the caller keeps the job alive until this mailbox is idle again.
            unsafe { &*job.cast::<Job<'_>>() }.take_part(participant);
            mailbox.store(IDLE, Release);
        }
    }
}

fn wait_for_offer(mailbox: &AtomicPtr<()>) -> *mut () {
    let mut since = Instant::now();
    loop {
        for _ in 0..128 {
            match mailbox.load(Relaxed) {
                IDLE => hint::spin_loop(),
                job => return job,
            }
        }
        if since.elapsed() < SPIN {
            thread::yield_now();
        } else {
            thread::park();
            since = Instant::now();
        }
    }
}

/// Calls `work(0)` here, and `work(i)` for each `i` below `threads` whose worker comes in time.
/// A panic on any thread is resumed in the caller.
pub(super) fn share(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    let Ok(mut workers) = WORKERS.try_lock() else { return work(0) };
    while workers.len() + 1 < threads
        && let Some(worker) = spawn(workers.len() + 1)
    {
        workers.push(worker);
    }
    let job = Job { work, panic: Mutex::new(None) };
    let offer = ptr::from_ref(&job).cast_mut().cast();
    for worker in workers.iter().take(threads - 1) {
        worker.mailbox.0.store(offer, Release);
        worker.thread.unpark();
    }
    job.take_part(0);
    for worker in workers.iter().take(threads - 1) {
        _ = worker.mailbox.0.compare_exchange(offer, IDLE, Relaxed, Relaxed);
        let mut spins = 0u32;
        while worker.mailbox.0.load(Acquire) != IDLE {
            spins = spins.saturating_add(1);
            if spins < 512 { hint::spin_loop() } else { thread::yield_now() }
        }
    }
    drop(workers);
    if let Some(panic) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        panic::resume_unwind(panic);
    }
}
