//! A pool of initialised buffers, so that an op need not zero an output that it is about to overwrite.
//!
//! A buffer is zeroed once, when it is allocated. Later users find the values that the last one left. Each thread
//! keeps its latest buffers, which are still in its cache, and all threads share the others.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

/// Zeroing fewer values costs less than a search of the pool.
const SMALLEST_POOLED: usize = 512;
/// A thread keeps at most this many buffers, with at most this many values in all (8 MiB).
const LOCAL_BUFFERS: usize = 32;
const LOCAL_VALUES: usize = 2 << 20;

thread_local! {
    /// The thread's idle buffers, oldest first.
    static LOCAL: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

/// A run of floats. If its memory came from the pool, it goes back there when it is dropped.
#[derive(Default)]
pub struct PooledVec {
    /// All of the storage is initialised. It is longer than `len` only if it is pooled.
    storage: Vec<f32>,
    len: usize,
    is_pooled: bool,
}

impl PooledVec {
    /// Returns `len` arbitrary values, which the caller must overwrite.
    pub(super) fn take(len: usize) -> Self {
        let is_pooled = len >= SMALLEST_POOLED;
        let mut values = match is_pooled {
            true => PooledVec { storage: take_local(len).unwrap_or_else(|| take_shared(len)), len, is_pooled },
            false => PooledVec::from(vec![0.0; len]),
        };
        // An op that reads a value before it has written it then fails its tests.
        if cfg!(test) {
            values.fill(f32::NAN);
        }
        values
    }

    /// Drops the last values, or appends zeros.
    pub(super) fn resize(&mut self, len: usize) {
        self.storage.truncate(self.len);
        self.storage.resize(len, 0.0);
        (self.len, self.is_pooled) = (len, false);
    }

    /// Returns the values. Those in a pooled buffer are copied, so that the pool keeps it.
    pub fn into_vec(mut self) -> Vec<f32> {
        if self.is_pooled { self.to_vec() } else { mem::take(&mut self.storage) }
    }
}

impl Drop for PooledVec {
    fn drop(&mut self) {
        if self.is_pooled {
            give_back(mem::take(&mut self.storage));
        }
    }
}

/// Returns the lengths of the buffers that may serve a request. The upper limit bounds the waste.
fn fitting(len: usize) -> RangeInclusive<usize> {
    len..=2 * len
}

/// Takes the shortest of the thread's buffers that fits, and the newest of equals.
fn take_local(len: usize) -> Option<Vec<f32>> {
    LOCAL.with_borrow_mut(|idle| {
        let fits = (0..idle.len()).rev().filter(|at| fitting(len).contains(&idle[*at].len()));
        fits.min_by_key(|at| idle[*at].len()).map(|at| idle.remove(at))
    })
}

fn take_shared(len: usize) -> Vec<f32> {
    // A new buffer is up to an eighth longer than asked, so that it also serves the next batch of about this size.
    let rounded = len.next_multiple_of(len.next_power_of_two() / 16);
    let found = shared().take_or_make_room(len, rounded);
    found.unwrap_or_else(|| vec![0.0; rounded])
}

fn give_back(buffer: Vec<f32>) {
    if buffer.len() > LOCAL_VALUES {
        return shared().put(buffer);
    }
    // A thread that is ending has no pool any more, and then the buffer is freed.
    let _ = LOCAL.try_with(|idle| {
        let mut idle = idle.borrow_mut();
        idle.push(buffer);
        while idle.len() > LOCAL_BUFFERS || idle.iter().map(Vec::len).sum::<usize>() > LOCAL_VALUES {
            shared().put(idle.remove(0));
        }
    });
}

/// Frees the shared buffers. After a training they are as large as the activations of a whole pass.
pub(super) fn release_shared() {
    *shared() = SharedPool::new();
}

fn shared() -> MutexGuard<'static, SharedPool> {
    static SHARED: Mutex<SharedPool> = Mutex::new(SharedPool::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

struct SharedPool {
    /// The idle buffers by their length. No list is empty.
    idle: BTreeMap<usize, Vec<Vec<f32>>>,
    /// The number of values that were freed to make room, less those that were allocated since.
    room: usize,
}

impl SharedPool {
    const fn new() -> Self {
        SharedPool { idle: BTreeMap::new(), room: 0 }
    }

    fn put(&mut self, buffer: Vec<f32>) {
        self.idle.entry(buffer.len()).or_default().push(buffer);
    }

    /// Takes the shortest buffer that fits `len`. If none does, frees idle buffers to make room for the `new_len`
    /// values that the caller will allocate. So idle and busy buffers together never exceed the peak of the busy ones.
    fn take_or_make_room(&mut self, len: usize, new_len: usize) -> Option<Vec<f32>> {
        let found = self.take_shortest(fitting(len));
        if found.is_none() {
            while self.room < new_len
                && let Some(freed) = self.take_shortest(0..=usize::MAX)
            {
                self.room += freed.len();
            }
            self.room = self.room.saturating_sub(new_len);
        }
        found
    }

    fn take_shortest(&mut self, lengths: RangeInclusive<usize>) -> Option<Vec<f32>> {
        let (&len, buffers) = self.idle.range_mut(lengths).next()?;
        let buffer = buffers.pop();
        if buffers.is_empty() {
            self.idle.remove(&len);
        }
        buffer
    }
}

impl From<Vec<f32>> for PooledVec {
    fn from(storage: Vec<f32>) -> Self {
        PooledVec { len: storage.len(), storage, is_pooled: false }
    }
}

impl Deref for PooledVec {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[..self.len]
    }
}

impl DerefMut for PooledVec {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[..self.len]
    }
}

impl AsRef<[f32]> for PooledVec {
    fn as_ref(&self) -> &[f32] {
        self
    }
}

impl Clone for PooledVec {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl<T: AsRef<[f32]> + ?Sized> PartialEq<T> for PooledVec {
    fn eq(&self, other: &T) -> bool {
        **self == *other.as_ref()
    }
}

impl fmt::Debug for PooledVec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl IntoIterator for PooledVec {
    type Item = f32;
    type IntoIter = std::vec::IntoIter<f32>;

    fn into_iter(self) -> Self::IntoIter {
        self.into_vec().into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_buffer_serves_the_next_request_and_shows_only_its_length() {
        let address = PooledVec::take(5000).as_ptr();
        let mut again = PooledVec::take(4999);
        assert_eq!((again.as_ptr(), again.len()), (address, 4999));
        again.fill(1.0);
        again.resize(5001);
        assert_eq!(again.into_vec()[4998..], [1.0, 0.0, 0.0]);
    }

    #[test]
    fn passes_of_changing_sizes_hold_no_more_than_the_largest_needs() {
        let (mut pool, mut peak) = (SharedPool::new(), 0);
        for rows in [100, 30, 101, 7, 250, 3, 99, 251, 20] {
            let take = |columns: &usize| {
                pool.take_or_make_room(rows * columns, rows * columns).unwrap_or_else(|| vec![0.0; rows * columns])
            };
            let busy = Vec::from_iter([8, 24, 8, 32, 32].repeat(4).iter().map(take));
            peak = peak.max(busy.iter().map(Vec::len).sum());
            busy.into_iter().for_each(|buffer| pool.put(buffer));
            assert!(pool.idle.values().flatten().map(Vec::len).sum::<usize>() <= peak);
        }
    }
}
