//! Tiles of elements in the accumulator's type, in a buffer or in the host's own memory.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::cpu::machine;
use crate::cpu::simd::{Vector, inlined};

/// Which way a tile's lines run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// A line is part of one reduction, and at least a vector long.
    Rows,
    /// A line is one step of neighbouring reductions, and is whole vectors long.
    Columns,
}

/// The memory of the next tile. A thread has only a few cache misses in flight, so it must ask for that memory
/// bit by bit while it computes: element E of line L asks for `start + L * pitch + E * size`.
#[derive(Clone, Copy)]
pub struct Ahead {
    pub start: *const u8,
    pub pitch: isize,
    pub size: isize,
}

impl Ahead {
    pub fn nothing() -> Self {
        Self { start: &0, pitch: 0, size: 0 }
    }

    pub fn later_by(self, bytes: usize) -> Self {
        Self { start: self.start.wrapping_add(bytes), ..self }
    }

    #[inline(always)]
    fn at(&self, line: usize, element: usize) -> *const u8 {
        self.start.wrapping_offset(line as isize * self.pitch + element as isize * self.size)
    }
}

/// Lines of equal length, `pitch` elements apart. What lies between them may be another thread's.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    start: *const T,
    pitch: isize,
    lines: usize,
    length: usize,
    ahead: Ahead,
    memory: PhantomData<&'a [T]>,
}

impl<'a, T> Tile<'a, T> {
    /// # Safety
    /// Each line is aligned, and stays as it is while the tile is in use.
    pub unsafe fn from_raw(start: *const T, pitch: isize, lines: usize, length: usize) -> Self {
        Self { start, pitch, lines, length, ahead: Ahead::nothing(), memory: PhantomData }
    }

    pub fn new(buffer: &'a [T], pitch: usize, lines: usize, length: usize) -> Self {
        assert!((lines - 1) * pitch + length <= buffer.len());
        // SAFETY: the lines are in the slice.
        unsafe { Self::from_raw(buffer.as_ptr(), pitch as isize, lines, length) }
    }

    pub fn before(self, ahead: Ahead) -> Self {
        Self { ahead, ..self }
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    pub fn length(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn line(&self, index: usize) -> &'a [T] {
        assert!(index < self.lines);
        // SAFETY: it is one of the lines.
        unsafe { std::slice::from_raw_parts(self.start.offset(index as isize * self.pitch), self.length) }
    }

    /// All of it as one line, if there are no gaps.
    pub fn joined(&self) -> Option<Self> {
        (self.pitch == self.length as isize).then_some(Self {
            lines: 1,
            length: self.lines * self.length,
            ..*self
        })
    }

    /// `count` vectors along a line, from element `at`.
    #[inline(always)]
    pub fn along<V: Vector<Scalar = T>>(
        &self,
        like: V,
        line: usize,
        at: usize,
        count: usize,
    ) -> Strip<'a, V> {
        let elements = &self.line(line)[at..at + count * V::LEN];
        assert!(count > 0);
        let ahead = (self.ahead.at(line, at), V::LEN as isize * self.ahead.size);
        Strip {
            like,
            start: elements.as_ptr(),
            pitch: V::LEN as isize,
            count,
            ahead,
            prefetches: false,
            memory: PhantomData,
        }
    }

    /// The vector at element `at` of each line.
    #[inline(always)]
    pub fn across<V: Vector<Scalar = T>>(&self, like: V, at: usize) -> Strip<'a, V> {
        let start = self.line(0)[at..at + V::LEN].as_ptr();
        Strip {
            like,
            start,
            pitch: self.pitch,
            count: self.lines,
            ahead: (self.ahead.at(0, at), self.ahead.pitch),
            prefetches: false,
            memory: PhantomData,
        }
    }
}

/// At least one vector. An operator reduces each lane of a strip apart from the others.
#[derive(Clone, Copy)]
pub struct Strip<'a, V: Vector> {
    pub like: V,
    start: *const V::Scalar,
    pitch: isize,
    count: usize,
    ahead: (*const u8, isize),
    prefetches: bool,
    memory: PhantomData<&'a [V::Scalar]>,
}

/// How many vectors are combined as a tree before they join a running value.
const TREE: usize = 4;

impl<V: Vector> Strip<'_, V> {
    /// For the pass over the strip that computes the most.
    #[inline(always)]
    pub fn prefetching(self) -> Self {
        Self { prefetches: true, ..self }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn get(&self, step: usize) -> V {
        assert!(step < self.count);
        // SAFETY: just checked.
        unsafe { self.get_unchecked(step) }
    }

    /// For a strip of a mask.
    #[inline(always)]
    pub fn is_true(&self, step: usize) -> V::Mask {
        !self.get(step).to_bits().simd_eq(self.like.words(0))
    }

    /// # Safety
    /// `step` is less than the count.
    #[inline(always)]
    unsafe fn get_unchecked(&self, step: usize) -> V {
        if self.prefetches {
            machine::prefetch(self.ahead.0.wrapping_offset(step as isize * self.ahead.1));
        }
        // SAFETY: the tile checked that the strip lies in its lines.
        let elements =
            unsafe { std::slice::from_raw_parts(self.start.offset(step as isize * self.pitch), V::LEN) };
        V::from_slice(self.like.token(), elements)
    }

    /// Combines `term` of each vector with `join`, a few at a time, and folds each outcome into `total`.
    #[inline(always)]
    pub fn fold<U: Copy, Total>(
        &self,
        mut total: Total,
        term: impl Fn(V) -> U,
        join: impl Fn(U, U) -> U,
        fold: impl Fn(Total, U) -> Total,
    ) -> Total {
        let trees = self.count / TREE;
        // SAFETY: every step below is less than the count.
        let at = inlined!(|step: usize| term(unsafe { self.get_unchecked(step) }));
        // In the order of their addresses, and so their prefetches too. Four streams are a quarter slower on a Zen 5 core.
        for step in (0..trees).map(|tree| TREE * tree) {
            let (first, second) = (join(at(step), at(step + 1)), join(at(step + 2), at(step + 3)));
            total = fold(total, join(first, second));
        }
        if trees * TREE < self.count {
            let mut rest = at(trees * TREE);
            for step in trees * TREE + 1..self.count {
                rest = join(rest, at(step));
            }
            total = fold(total, rest);
        }
        total
    }
}
