//! Names tools and arguments so that every model API takes them.

use std::collections::{HashMap, HashSet};

use mcp_contract::portable::{LONGEST_NAME, is_argument_name, is_name_character};
use mcp_search::builtin::BuiltinCall;

use sha2::{Digest, Sha256};

use crate::operation::Declared;

/// An underscore and eight hexadecimal digits.
const MARK: usize = 9;

/// Whether model APIs take it, and no tool of search or of the result budget has it.
pub(crate) fn is_tool_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.len() <= LONGEST_NAME
        && name.chars().all(is_name_character)
        && !BuiltinCall::is_for_search(&as_hosts_see(name))
        && !BuiltinCall::is_for_budget(&as_hosts_see(name))
}

/// Some hosts take `-` and `_` for the same character.
pub(crate) fn as_hosts_see(name: &str) -> String {
    name.replace('-', "_")
}

/// The name of each operation's tool. It depends neither on the order of the operations, nor on
/// which of them are served.
pub(crate) fn of_tools(operations: &[Declared<'_>]) -> Vec<String> {
    let wanted = Vec::from_iter(operations.iter().map(wanted));
    // An id that needs no cleaning has the first claim to its name.
    let is_exact = |at: usize| operations[at].id() == Some(&wanted[at]);
    let mut claims = HashMap::<_, (usize, usize)>::new();
    for (at, name) in wanted.iter().enumerate() {
        let (all, exact) = claims.entry(as_hosts_see(name)).or_default();
        (*all, *exact) = (*all + 1, *exact + usize::from(is_exact(at)));
    }
    let mut taken = HashSet::new();
    let names = wanted.iter().enumerate().map(|(at, name)| {
        let (all, exact) = claims[&as_hosts_see(name)];
        if is_tool_name(name) && (all == 1 || (exact == 1 && is_exact(at))) {
            return name.clone();
        }
        let mut hash = Sha256::digest(operations[at].label());
        loop {
            let marked = marked(name, &hash);
            let seen = as_hosts_see(&marked);
            if !claims.contains_key(&seen) && taken.insert(seen) {
                return marked;
            }
            hash = Sha256::digest(hash);
        }
    });
    names.collect()
}

fn wanted(operation: &Declared<'_>) -> String {
    let id = operation.id().map(|id| cleaned(id, is_name_character));
    match id.filter(|id| id.contains(|c: char| c.is_ascii_alphanumeric())) {
        Some(id) if id.starts_with(|c: char| c.is_ascii_digit() || c == '-') => format!("_{id}"),
        Some(id) => id,
        None => {
            let method = operation.method.as_str().to_ascii_lowercase();
            cleaned(&format!("{method} {}", operation.path), is_name_character)
        }
    }
}

/// Each run of other characters becomes one underscore, or none at an end.
fn cleaned(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    Vec::from_iter(text.split(|c| !is_kept(c)).filter(|word| !word.is_empty())).join("_")
}

/// A name that ends in a hash. A long one loses its middle, since the verb may be at either end.
fn marked(name: &str, hash: &[u8]) -> String {
    let mark = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
    let half = (LONGEST_NAME - MARK - 1) / 2;
    match name.len() + MARK > LONGEST_NAME {
        true => format!("{}_{}_{mark:08x}", &name[..half], &name[name.len() - half..]),
        false => format!("{name}_{mark:08x}"),
    }
}

/// The names of arguments, from each one's own name and its place, such as `query`. Of two that
/// want one name, the earlier keeps it.
pub(super) fn of_arguments(wanted: &[(&str, &str)]) -> Vec<String> {
    let mut taken = HashSet::new();
    let kept = wanted.iter().map(|(name, _)| {
        (is_argument_name(name) && taken.insert((*name).to_owned())).then(|| (*name).to_owned())
    });
    let kept = Vec::from_iter(kept);
    let mut rename = |(name, place): &(&str, &str)| {
        let clean = cleaned(name, |c| is_name_character(c) || c == '.');
        let placed =
            if clean.is_empty() { (*place).to_owned() } else { format!("{place}_{clean}") };
        let hashes = (0_u32..).map(|round| Sha256::digest(format!("{name} {round}")));
        let marked = hashes.map(|hash| marked(&placed, &hash));
        let mut tries = [clean, placed.clone()].into_iter().chain(marked);
        tries.find(|it| is_argument_name(it) && taken.insert(it.clone())).unwrap_or_default()
    };
    kept.into_iter().zip(wanted).map(|(kept, it)| kept.unwrap_or_else(|| rename(it))).collect()
}
