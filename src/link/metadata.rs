//! Moving metadata nodes to the linked module, as they are asked for.
//!
//! Equal nodes become one unless they are `distinct`, as in LLVM. Type-based alias tags and most debug types are the same in
//! every input, and accesses from two inputs can be compared only if their tags share a tree.

use std::io::Write;
use std::ops::Range;

use crate::ir::hash::Map;
use crate::ir::{MdId, Metadata};

#[derive(Default)]
pub(super) struct Merged {
    pub metadata: Metadata,
    by_text: Map<Box<[u8]>, MdId>,
}

#[derive(Clone, Copy)]
enum State {
    Unseen,
    /// Waits for the nodes that it refers to.
    Open,
    /// Has its new number before its text is known, because it is distinct or part of a cycle.
    Promised(MdId),
    Moved(MdId),
}

pub(super) struct Mover<'a> {
    from: &'a Metadata,
    to: &'a mut Merged,
    states: Vec<State>,
    /// The distinct nodes that are yet to be written. Stopping at them leaves few cycles among the others.
    distinct: Vec<MdId>,
}

/// Each `!N` outside quotes, and where its digits are.
fn references(text: &[u8]) -> impl Iterator<Item = (MdId, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr2(b'!', b'"', &text[at..])? + 1;
            if text[start - 1] == b'"' {
                at = start + memchr::memchr(b'"', &text[start..])? + 1;
                continue;
            }
            at = start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            if let Some(number) = str::from_utf8(&text[start..at]).ok().and_then(|digits| digits.parse().ok()) {
                return Some((MdId(number), start..at));
            }
        }
    })
}

impl<'a> Mover<'a> {
    pub fn new(from: &'a Metadata, to: &'a mut Merged) -> Mover<'a> {
        Mover { from, to, states: vec![State::Unseen; from.ids().count()], distinct: Vec::new() }
    }

    /// The node's number in the linked module.
    pub fn node(&mut self, id: MdId) -> MdId {
        if id == MdId::NONE {
            return id;
        }
        self.visit(id);
        while let Some(next) = self.distinct.pop() {
            references(self.from.text(next)).for_each(|(inner, _)| self.visit(inner));
            self.write(next);
        }
        self.number(id)
    }

    /// Moves the nodes from this one on that are not distinct, each after those that it refers to.
    fn visit(&mut self, first: MdId) {
        let from = self.from;
        let mut path = Vec::new();
        let mut next = Some(first);
        loop {
            if let Some(id) = next
                && let Some(State::Unseen) = self.states.get(id.0 as usize)
            {
                self.states[id.0 as usize] = State::Open;
                if from.text(id).starts_with(b"distinct") {
                    self.number(id);
                    self.distinct.push(id);
                } else {
                    path.push((id, references(from.text(id))));
                }
            }
            let Some((id, inner)) = path.last_mut() else { return };
            next = inner.next().map(|(inner, _)| inner);
            if next.is_none() {
                self.write(*id);
                path.pop();
            }
        }
    }

    fn number(&mut self, id: MdId) -> MdId {
        match self.states.get(id.0 as usize) {
            Some(&(State::Promised(new) | State::Moved(new))) => new,
            Some(_) => {
                let new = self.to.metadata.add(b"");
                self.states[id.0 as usize] = State::Promised(new);
                new
            }
            // A node that is not defined stays so.
            None => self.to.metadata.add(b""),
        }
    }

    fn write(&mut self, id: MdId) {
        let old = self.from.text(id);
        let mut text = Vec::with_capacity(old.len() + 8);
        let mut done = 0;
        for (inner, digits) in references(old) {
            text.extend_from_slice(&old[done..digits.start]);
            write!(text, "{}", self.number(inner).0).expect("a vector takes any bytes");
            done = digits.end;
        }
        text.extend_from_slice(&old[done..]);
        let Merged { metadata, by_text } = &mut *self.to;
        let new = match self.states[id.0 as usize] {
            State::Promised(new) => {
                metadata.define(new, &text);
                new
            }
            // Positions are most of all nodes, and each lies in a scope that only its own input has.
            _ if text.starts_with(b"!DILocation") => metadata.add(&text),
            _ => *by_text.entry(text.into()).or_insert_with_key(|text| metadata.add(text)),
        };
        self.states[id.0 as usize] = State::Moved(new);
    }
}
