//! Metadata nodes. Most are never looked at, so they are kept as text and taken apart on demand.

use std::borrow::Cow;
use std::ops::Range;

use super::entities;

entities! {
    /// The `N` of `!N`.
    pub(crate) MdId;
}

impl MdId {
    pub const NONE: MdId = MdId(u32::MAX);

    pub fn present(self) -> Option<MdId> {
        (self != MdId::NONE).then_some(self)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    text: Vec<u8>,
    nodes: Vec<Range<u32>>,
    /// `!llvm.dbg.cu = !{...}` and the like.
    pub named: Vec<(String, Vec<MdId>)>,
    interned: super::hash::Map<Box<str>, MdId>,
}

/// `!DIFile(filename: "a.c")`, or a tuple, whose kind and field names are empty.
#[derive(Clone, Debug)]
pub(crate) struct Node<'a> {
    pub kind: &'a [u8],
    pub fields: smallvec::SmallVec<[(&'a [u8], Field<'a>); 12]>,
}

/// The text of one field. A missing field is empty, and every accessor gives `None` for it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Field<'a>(pub &'a [u8]);

impl Metadata {
    /// Sets a node to its text: all that follows `!N = `, without a comment.
    pub fn define(&mut self, id: MdId, text: &[u8]) {
        if self.nodes.len() <= id.0 as usize {
            self.nodes.resize(id.0 as usize + 1, 0..0);
        }
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        self.nodes[id.0 as usize] = start..self.text.len() as u32;
    }

    pub fn add(&mut self, text: &[u8]) -> MdId {
        let id = MdId(self.nodes.len() as u32);
        self.define(id, text);
        id
    }

    /// As `add`, but gives the same node for the same text.
    pub fn intern(&mut self, text: &str) -> MdId {
        self.interned.get(text).copied().unwrap_or_else(|| {
            let id = self.add(text.as_bytes());
            self.interned.insert(text.into(), id);
            id
        })
    }

    pub fn ids(&self) -> impl Iterator<Item = MdId> + use<> {
        (0..self.nodes.len() as u32).map(MdId)
    }

    /// Empty for an undefined node.
    pub fn text(&self, id: MdId) -> &[u8] {
        self.nodes.get(id.0 as usize).map_or(&[], |range| &self.text[range.start as usize..range.end as usize])
    }

    pub fn node(&self, id: MdId) -> Option<Node<'_>> {
        Node::parse(self.text(id))
    }

    /// The node that a field refers to, or holds in place.
    pub fn follow<'a>(&'a self, field: Field<'a>) -> Option<Node<'a>> {
        field.id().map_or_else(|| Node::parse(field.0), |id| self.node(id))
    }
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Node<'a>> {
        let text = text.strip_prefix(b"distinct").unwrap_or(text).trim_ascii().strip_prefix(b"!")?;
        let open = text.iter().position(|byte| !byte.is_ascii_alphanumeric())?;
        if !matches!(text[open], b'(' | b'{') {
            return None;
        }
        let mut node = Node { kind: &text[..open], fields: smallvec::SmallVec::new() };
        let mut start = open + 1;
        let mut colon = None;
        let mut depth = 0;
        let mut at = open + 1;
        loop {
            match *text.get(at)? {
                b'"' => at += 1 + memchr::memchr(b'"', &text[at + 1..])?,
                b'(' | b'{' => depth += 1,
                b')' | b'}' if depth > 0 => depth -= 1,
                b':' if depth == 0 => colon = colon.or(Some(at)),
                end @ (b',' | b')' | b'}') if depth == 0 => {
                    let name = colon.map_or(&[][..], |colon| text[start..colon].trim_ascii());
                    let value = text[colon.take().map_or(start, |colon| colon + 1)..at].trim_ascii();
                    if !value.is_empty() {
                        node.fields.push((name, Field(value)));
                    }
                    if end != b',' {
                        return Some(node);
                    }
                    start = at + 1;
                }
                _ => {}
            }
            at += 1;
        }
    }

    pub fn field(&self, name: &str) -> Field<'a> {
        self.fields.iter().find(|(known, _)| *known == name.as_bytes()).map_or(Field::default(), |&(_, field)| field)
    }

    pub fn item(&self, index: usize) -> Field<'a> {
        self.fields.get(index).map_or(Field::default(), |&(_, field)| field)
    }

    pub fn items(&self) -> impl Iterator<Item = Field<'a>> {
        self.fields.iter().map(|&(_, field)| field)
    }
}

impl<'a> Field<'a> {
    pub fn id(self) -> Option<MdId> {
        str::from_utf8(self.0.strip_prefix(b"!")?).ok()?.parse().ok().map(MdId)
    }

    /// A number, with or without a type before it.
    pub fn int(self) -> Option<i128> {
        str::from_utf8(self.0.rsplit(u8::is_ascii_whitespace).next()?).ok()?.parse().ok()
    }

    pub fn string(self) -> Option<Cow<'a, [u8]>> {
        Some(unescape(self.0.strip_prefix(b"!").unwrap_or(self.0).strip_prefix(b"\"")?.strip_suffix(b"\"")?))
    }

    /// Whether the field is this word, or a `|` list of flags that holds it.
    pub fn has(self, word: &str) -> bool {
        self.0.split(|&byte| byte == b'|').any(|flag| flag.trim_ascii() == word.as_bytes())
    }
}

/// Undoes the `\\` and `\XX` escapes of LLVM's strings.
pub(crate) fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return Cow::Borrowed(text);
    }
    let digit = |at: usize| text.get(at).and_then(|&byte| char::from(byte).to_digit(16));
    let mut bytes = Vec::with_capacity(text.len());
    let mut at = 0;
    while at < text.len() {
        let (byte, length) = match text[at] {
            b'\\' if text.get(at + 1) == Some(&b'\\') => (b'\\', 2),
            b'\\' => digit(at + 1).zip(digit(at + 2)).map_or((b'\\', 1), |(high, low)| ((high << 4 | low) as u8, 3)),
            byte => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    Cow::Owned(bytes)
}
