//! Which keys a query sees.

use std::ops::Range;

use crate::kernels::real::{Prepared, Real};
use crate::prelude::*;

#[derive(Clone, Copy)]
enum Elements<'a, E> {
    Seen(&'a [bool]),
    Added(&'a [E]),
}

/// A mask, broadcast to `[batch, heads, queries, keys]`.
#[derive(Clone, Copy)]
pub(super) struct Mask<'a, E> {
    elements: Elements<'a, E>,
    start: usize,
    strides: [isize; 4],
}

impl<'a, E: Real> Mask<'a, E> {
    pub fn new(mask: &'a Prepared<'_>) -> Result<Self> {
        let (elements, start, view) = if mask.dtype() == DType::Bool {
            let view = mask.view()?;
            (Elements::Seen(view.span().0), view.span().1, *view)
        } else {
            let view = mask.view()?;
            (Elements::Added(view.span().0), view.span().1, *view)
        };
        Ok(Self { elements, start, strides: std::array::from_fn(|axis| view.broadcast_stride(axis, 4)) })
    }

    /// Applies the elements from `index` on. A key's `scores` are the first `lanes` of each `step`.
    #[inline(always)]
    fn apply(&self, index: [usize; 4], scores: &mut [E], step: usize, lanes: usize) {
        let offset: isize =
            index.iter().zip(self.strides).map(|(&index, stride)| index as isize * stride).sum();
        let (start, keys) = (self.start.wrapping_add_signed(offset), scores.len().div_ceil(step));
        let place = |key: usize| start.wrapping_add_signed(key as isize * self.strides[3]);
        // Most keys of a padding mask change nothing. With no early exit, this check is vectorised.
        let is_neutral = lanes > 1
            && self.strides[3] == 1
            && match self.elements {
                Elements::Seen(seen) => seen[start..][..keys].iter().fold(true, |all, &seen| all & seen),
                Elements::Added(added) => {
                    added[start..][..keys].iter().fold(true, |all, &added| all & (added == E::ZERO))
                }
            };
        let keys = scores.chunks_mut(step).map(|scores| &mut scores[..lanes]).enumerate();
        match self.elements {
            _ if is_neutral => {}
            Elements::Seen(seen) => {
                keys.filter(|key| !seen[place(key.0)]).for_each(|(_, scores)| scores.fill(E::NEG_INFINITY));
            }
            Elements::Added(added) => {
                keys.for_each(|(key, scores)| {
                    scores.iter_mut().for_each(|score| *score += added[place(key)])
                });
            }
        }
    }
}

/// The limits that follow from positions alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reach {
    /// The position of the first query.
    pub offset: i64,
    /// How far a query sees back and forward, or -1 for no limit.
    pub window: [i64; 2],
    /// How many keys are not padding.
    pub keys: usize,
}

impl Reach {
    pub fn new(offset: Option<i64>, window: [i64; 2], key_count: Option<i64>, keys: usize) -> Self {
        Self { offset: offset.unwrap_or(0), window, keys: key_count.map_or(keys, |count| count as usize) }
    }

    /// The start and the end of a query's window, which may be far outside the keys.
    pub fn bounds(&self, query: usize) -> [i64; 2] {
        const FAR: i128 = 1 << 62;
        let (position, [back, forward]) =
            (i128::from(self.offset) + query as i128, self.window.map(i128::from));
        [
            if back < 0 { -FAR } else { position - back },
            if forward < 0 { FAR } else { position + forward + 1 },
        ]
        .map(|bound| bound.clamp(-FAR, FAR) as i64)
    }

    pub fn of(&self, query: usize) -> Range<usize> {
        let [start, end] = self.bounds(query).map(|key| key.clamp(0, self.keys as i64) as usize);
        start..end
    }
}

/// What the rows of one group see. They count through the queries of each of its heads in turn.
pub(super) struct Sight<'a, E> {
    pub mask: Option<Mask<'a, E>>,
    pub reach: Reach,
    pub item: usize,
    pub first_head: usize,
    pub queries: usize,
}

impl<E: Real> Sight<'_, E> {
    /// A row's item, head and query.
    pub fn index(&self, row: usize) -> [usize; 3] {
        [self.item, self.first_head + row / self.queries, row % self.queries]
    }

    /// The reach of the earliest query of `rows`, and that of the latest.
    fn extremes(&self, rows: &Range<usize>) -> [Range<usize>; 2] {
        let first = rows.start % self.queries;
        let is_one_head = first + rows.len() <= self.queries;
        if is_one_head { [first, first + rows.len() - 1] } else { [0, self.queries - 1] }
            .map(|query| self.reach.of(query))
    }

    /// A range outside which none of `rows` sees a key.
    pub fn keys(&self, rows: &Range<usize>) -> Range<usize> {
        let [earliest, latest] = self.extremes(rows);
        earliest.start..latest.end
    }

    /// Masks `scores`, which has `step` lanes for each of `keys`, of which `rows` are the first.
    pub fn apply(&self, rows: &Range<usize>, keys: &Range<usize>, scores: &mut [E], step: usize) {
        if let Some(mask) = &self.mask {
            let index = |row: usize| {
                let [item, head, query] = self.index(row);
                [item, head, query, keys.start]
            };
            if mask.strides[1..3] == [0, 0] {
                mask.apply(index(rows.start), scores, step, step);
            } else {
                for (lane, row) in rows.clone().enumerate() {
                    mask.apply(index(row), &mut scores[lane..], step, 1);
                }
            }
        }
        let [earliest, latest] = self.extremes(rows);
        if latest.start <= keys.start && keys.end <= earliest.end {
            return;
        }
        for (lane, row) in rows.clone().enumerate() {
            let seen = self.reach.of(row % self.queries);
            for key in (keys.start..seen.start.min(keys.end)).chain(seen.end.max(keys.start)..keys.end) {
                scores[(key - keys.start) * step + lane] = E::NEG_INFINITY;
            }
        }
    }
}
