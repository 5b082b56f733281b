//! FindBetterChain: for each effect of a block, the earlier ones that it must stay behind.
//!
//! Walking up from each access until something may alias is quadratic, which is why LLVM gives up after 18 steps. Here
//! the accesses are filed as they come, so the blockers of a new one are looked up and any number of disjoint accesses
//! is passed at no cost:
//! - by base, index and byte, for those at a known distance;
//! - in alias sets, for the others. All members of a set have the same reach and tags, or the same object, so one test
//!   decides for all of them.
//!
//! A token factor stands for a set of effects, and sets are shared, so the graph is linear in size as well.

use smallvec::SmallVec;

use crate::analysis::{Aliasing, BaseIndex, Effect, Location, Object, Reach, Tags, Verdicts};
use crate::ir::hash::Map;
use crate::ir::{Block, Function, Module, Value};

/// The number that the caller gives an effect. Later effects have higher ones.
pub(crate) type EffectId = u32;

/// With more kinds of tags than this between two barriers, the further ones count as untagged.
const MAX_ALIAS_SETS: usize = 32;
/// How many tokens are opened to list the members of one token factor.
const MAX_SPLICED: usize = 2048;

/// An index into `Tokens::links`. One below the floor that applies stands for nothing.
type Token = u32;
type Blockers = SmallVec<[Token; 8]>;

#[derive(Clone, Copy)]
struct Link {
    /// The two operands of a token factor, or zeros for an effect.
    factors: [Token; 2],
    /// The number of the last effect that it stands for.
    latest: EffectId,
    /// The number of the first effect that hangs on it.
    first_user: EffectId,
}

struct Tokens {
    links: Vec<Link>,
}

impl Tokens {
    fn add(&mut self, factors: [Token; 2], latest: EffectId) -> Token {
        self.links.push(Link { factors, latest, first_user: EffectId::MAX });
        self.links.len() as Token - 1
    }

    fn factor(&mut self, old: Token, new: Token, floor: Token) -> Token {
        if old < floor { new } else { self.add([old, new], self.links[new as usize].latest) }
    }
}

/// Accesses of one kind. The last run with one base and index is kept apart, since the bytes decide for another with those.
#[derive(Clone, Copy)]
struct AliasSet {
    base_index: BaseIndex,
    run: Token,
    earlier: Token,
}

impl AliasSet {
    fn new(base_index: BaseIndex) -> AliasSet {
        AliasSet { base_index, run: 0, earlier: 0 }
    }

    fn add(&mut self, tokens: &mut Tokens, base_index: BaseIndex, token: Token, floor: Token) {
        // A new run starts, and the last one joins those before it.
        if self.base_index != base_index && self.run >= floor {
            self.earlier = tokens.factor(self.earlier, self.run, floor);
            self.run = 0;
        }
        (self.base_index, self.run) = (base_index, tokens.factor(self.run, token, floor));
    }

    fn blockers(&self, base_index: BaseIndex) -> [Token; 2] {
        [self.earlier, if self.base_index == base_index { 0 } else { self.run }]
    }
}

/// The reads or the writes so far.
#[derive(Default)]
struct Index {
    /// The tokens of each aligned 8 bytes from a base and index.
    words: Map<(BaseIndex, i64), [Token; 8]>,
    objects: Map<Object, AliasSet>,
    /// Those since the last barrier that an unknown pointer can reach.
    sets: Vec<(Reach, Tags, AliasSet)>,
    last: Token,
}

/// The words that a location touches, each with its range of bytes.
fn words(location: &Location) -> impl Iterator<Item = ((BaseIndex, i64), std::ops::Range<usize>)> {
    let first = location.address.offset & !7;
    let start = (location.address.offset & 7) as usize;
    let end = if location.size == 0 { 0 } else { start + location.size as usize };
    (0..end).step_by(8).map(move |at| {
        ((location.address.base_index, first.wrapping_add(at as i64)), start.saturating_sub(at)..(end - at).min(8))
    })
}

impl Index {
    /// A write hides the earlier ones of its bytes, since it hangs on them.
    fn add(&mut self, tokens: &mut Tokens, location: &Location, token: Token, floor: Token, hides: bool) {
        self.last = token;
        let mut old = 0;
        let mut new = token;
        for (key, bytes) in words(location) {
            for byte in &mut self.words.entry(key).or_default()[bytes] {
                if !hides && *byte != old {
                    old = *byte;
                    new = tokens.factor(*byte, token, floor);
                }
                *byte = new;
            }
        }
        let base_index = location.address.base_index;
        if location.is_identified() {
            self.objects
                .entry(location.object)
                .or_insert(AliasSet::new(base_index))
                .add(tokens, base_index, token, floor);
        }
        if location.reach != Reach::Sealed {
            // Fewer tags only make for more conflicts, so the set without any takes what finds no room.
            let find = |tags| self.sets.iter().position(|known| (known.0, known.1) == (location.reach, tags));
            let tags = if self.sets.len() < MAX_ALIAS_SETS { location.tags } else { Tags::NONE };
            let at = find(location.tags).or_else(|| find(tags)).unwrap_or_else(|| {
                self.sets.push((location.reach, tags, AliasSet::new(base_index)));
                self.sets.len() - 1
            });
            self.sets[at].2.add(tokens, base_index, token, floor);
        }
    }

    fn gather(&self, aliasing: &mut Aliasing, location: &Location, floor: Token, blockers: &mut Blockers) {
        if self.last < floor {
            return;
        }
        let mut add = |tokens: &[Token]| {
            for &token in tokens {
                if token >= floor && blockers.last() != Some(&token) {
                    blockers.push(token);
                }
            }
        };
        for (key, bytes) in words(location) {
            add(self.words.get(&key).map_or(&[], |word| &word[bytes]));
        }
        if let Some(set) = location.is_identified().then(|| self.objects.get(&location.object)).flatten() {
            add(&set.blockers(location.address.base_index));
        }
        for (reach, tags, set) in &self.sets {
            if reach.meets(location.reach) && !aliasing.tags_separate(*tags, location.tags) {
                add(&set.blockers(location.address.base_index));
            }
        }
    }
}

/// Builds the chains of one block after another.
pub(crate) struct ChainBuilder {
    tokens: Tokens,
    reads: Index,
    writes: Index,
    /// The block's first token.
    entry: Token,
    /// The token of the block's last barrier.
    barrier: Option<Token>,
    /// The effects that were given to `push`, by their numbers, and the token of each.
    pub effects: Vec<(Value, Effect)>,
    pushed: Vec<Token>,
    /// Those that the next barrier must follow.
    exposed: Blockers,
}

impl ChainBuilder {
    pub fn new() -> ChainBuilder {
        let mut tokens = Tokens { links: Vec::new() };
        tokens.add([0; 2], 0);
        let (reads, writes) = Default::default();
        ChainBuilder {
            tokens,
            reads,
            writes,
            entry: 1,
            barrier: None,
            effects: Vec::new(),
            pushed: Vec::new(),
            exposed: Blockers::new(),
        }
    }

    pub fn start_block(&mut self) {
        self.entry = self.tokens.links.len() as Token;
        self.barrier = None;
        self.effects.clear();
        self.pushed.clear();
        self.forget_exposed();
    }

    /// Starts a block, and pushes all its effects.
    pub fn build(&mut self, aliasing: &mut Aliasing, function: &Function, block: Block) {
        self.start_block();
        for &value in &function.blocks[block].insts {
            if let Some(effect) = aliasing.effect(function, value) {
                self.push(aliasing, value, &effect);
            }
        }
    }

    fn forget_exposed(&mut self) {
        self.exposed.clear();
        self.reads.sets.clear();
        self.writes.sets.clear();
    }

    /// The last barrier, unless the access is to a slot that no barrier can see.
    fn barrier_for(&self, location: &Location) -> Option<Token> {
        if location.is_private() { None } else { self.barrier }
    }

    /// The first token that can matter to an access. Its barrier hangs on all before that.
    fn floor(&self, location: &Location) -> Token {
        self.barrier_for(location).unwrap_or(self.entry)
    }

    fn latest(&self, index: &Index, aliasing: &mut Aliasing, location: &Location) -> Option<EffectId> {
        let mut blockers = self.barrier_for(location).into_iter().collect();
        index.gather(aliasing, location, self.floor(location), &mut blockers);
        blockers.iter().map(|&token| self.tokens.links[token as usize].latest).max()
    }

    /// The last effect of the block that may have written to a location.
    pub fn last_write(&self, aliasing: &mut Aliasing, location: &Location) -> Option<EffectId> {
        self.latest(&self.writes, aliasing, location)
    }

    /// The last effect of the block that may have read it.
    pub fn last_read(&self, aliasing: &mut Aliasing, location: &Location) -> Option<EffectId> {
        self.latest(&self.reads, aliasing, location)
    }

    /// For each byte of a location that has one, the last write to it from the same base and index, unless a barrier hides that.
    pub fn writers(&self, location: &Location) -> SmallVec<[EffectId; 8]> {
        let tokens = words(location).filter_map(|(key, bytes)| Some(&self.writes.words.get(&key)?[bytes])).flatten();
        let floor = self.floor(location);
        tokens.filter(|&&token| token >= floor).map(|&token| self.tokens.links[token as usize].latest).collect()
    }

    /// Files an effect, for those that come after it.
    pub fn record(&mut self, effect: &Effect, id: EffectId) -> Token {
        let token = self.tokens.add([0; 2], id);
        match effect {
            Effect::Read(location) if location.invariant => {}
            Effect::Read(location) => {
                let floor = self.floor(location);
                self.reads.add(&mut self.tokens, location, token, floor, false);
            }
            Effect::Write(location) => {
                let floor = self.floor(location);
                self.writes.add(&mut self.tokens, location, token, floor, true);
            }
            Effect::Barrier(_) => {
                self.barrier = Some(token);
                self.forget_exposed();
            }
        }
        token
    }

    /// The operands of the token factor that is an effect's incoming chain.
    fn blockers(&self, aliasing: &mut Aliasing, effect: &Effect) -> Blockers {
        let (Effect::Read(location) | Effect::Write(location)) = effect else {
            return self.exposed.iter().copied().chain(self.barrier).collect();
        };
        let mut blockers = Blockers::new();
        if !location.invariant {
            blockers.extend(self.barrier_for(location));
            self.writes.gather(aliasing, location, self.floor(location), &mut blockers);
        }
        if matches!(effect, Effect::Write(_)) {
            self.reads.gather(aliasing, location, self.floor(location), &mut blockers);
        }
        blockers
    }

    /// Hangs an effect on its blockers, and files it. The block's effects get the numbers from 0 on.
    pub fn push(&mut self, aliasing: &mut Aliasing, value: Value, effect: &Effect) {
        let id = self.pushed.len() as EffectId;
        let mut work = self.blockers(aliasing, effect);
        // A token that has a user has passed that on to its factors, so each is opened once in the whole block.
        while let Some(token) = work.pop() {
            let link = &mut self.tokens.links[token as usize];
            if token != 0 && link.first_user == EffectId::MAX {
                link.first_user = id;
                work.extend(link.factors);
            }
        }
        let token = self.record(effect, id);
        self.effects.push((value, *effect));
        self.pushed.push(token);
        if matches!(effect, Effect::Read(location) | Effect::Write(location) if !location.is_private()) {
            self.exposed.push(token);
        }
    }

    /// The first effect that must stay behind this one, which can therefore sink to just before it.
    pub fn first_user(&self, id: EffectId) -> EffectId {
        self.tokens.links[self.pushed[id as usize] as usize].first_user
    }

    /// The effects that some tokens stand for, each once.
    fn splice(&self, mut work: Blockers) -> Vec<EffectId> {
        let mut members = Vec::new();
        for _ in 0..MAX_SPLICED {
            let Some(token) = work.pop() else { break };
            match self.tokens.links[token as usize] {
                Link { factors: [0, 0], latest, .. } => members.push(latest),
                Link { factors, .. } => work.extend(factors),
            }
        }
        members.sort_unstable();
        members.dedup();
        members
    }
}

/// Each effect of a block with the operands of its incoming token factor, for display. No operand means the block's
/// entry token. An operand that another one hangs on is left out.
pub(crate) fn token_factors(module: &Module, function: &Function, block: Block) -> Vec<(Value, Vec<Value>)> {
    let mut verdicts = Verdicts::default();
    let mut aliasing = Aliasing::new(module, &mut verdicts, function);
    let mut chains = ChainBuilder::new();
    let mut effects: Vec<(Value, Vec<EffectId>)> = Vec::new();
    for &value in &function.blocks[block].insts {
        if let Some(effect) = aliasing.effect(function, value) {
            effects.push((value, chains.splice(chains.blockers(&mut aliasing, &effect))));
            chains.push(&mut aliasing, value, &effect);
        }
    }
    let direct = |members: &[EffectId]| {
        let is_implied = |member| members.iter().rev().any(|&by| effects[by as usize].1.binary_search(member).is_ok());
        members.iter().filter(|member| !is_implied(member)).map(|&member| effects[member as usize].0).collect()
    };
    effects.iter().map(|(value, members)| (*value, direct(members))).collect()
}
