//! A budget's accounts: what each caller holds, who may take more, and who is next in line.

use std::collections::BTreeMap;

use super::Caller;

/// The most that all callers together may hold, after one that holds `held` has taken `amount`.
///
/// Up to the limit, anybody gets anything. A further quarter is the reserve. A caller can take from
/// it only while as much stays free as that caller holds in all.
pub(crate) fn ceiling(limit: usize, held: usize, amount: usize) -> usize {
    limit.max(with_reserve(limit).saturating_sub(held.saturating_add(amount).saturating_sub(1)))
}

fn with_reserve(limit: usize) -> usize {
    limit.saturating_add(limit.div_ceil(4))
}

/// Numbers the requests that wait, in the order in which they came.
pub(super) type Ticket = u64;

/// `W` is how a caller that waits is given its share.
pub(super) struct Ledger<W> {
    limit: usize,
    /// Shares of up to this size may together go a sixteenth past the limit, whoever takes them.
    small: usize,
    pub(super) used: usize,
    /// The part of `used` that belongs to callers who hold little.
    used_by_modest: usize,
    accounts: BTreeMap<Caller, Account<W>>,
    /// The callers that wait, by what they hold and then by their oldest ticket.
    line: BTreeMap<(usize, Ticket), Caller>,
    last_ticket: Ticket,
}

struct Account<W> {
    held: usize,
    /// Each with the amount that it asks for.
    waiting: BTreeMap<Ticket, (usize, W)>,
}

impl<W> Account<W> {
    fn place_in_line(&self) -> Option<(usize, Ticket)> {
        Some((self.held, *self.waiting.first_key_value()?.0))
    }
}

impl<W> Ledger<W> {
    pub(super) fn new(limit: usize, small: usize) -> Self {
        let (accounts, line) = Default::default();
        Self { limit, small, used: 0, used_by_modest: 0, accounts, line, last_ticket: 0 }
    }

    /// The most that all may hold, once a share of this caller's has gone from `from` to `to`.
    pub(super) fn ceiling(&self, caller: &Caller, from: usize, to: usize) -> usize {
        let Self { limit, small, .. } = *self;
        let least = if to <= small { limit.saturating_add(limit / 16) } else { limit };
        if !caller.is_known() {
            return least;
        }
        let other = self.held_by(caller) - from;
        // A dozen greedy callers would halve the reserve down to nothing, so its end is kept from them.
        let holds_little = other.saturating_add(to) <= self.little();
        let most = with_reserve(limit) - if holds_little { 0 } else { limit / 16 };
        least.max(ceiling(limit, other, to).min(most))
    }

    pub(super) fn fits(&self, caller: &Caller, from: usize, to: usize) -> bool {
        let used = (self.used - from).checked_add(to);
        used.is_some_and(|used| {
            used <= self.limit
                || used <= self.ceiling(caller, from, to)
                || self.fits_as_modest(caller, from, to)
        })
    }

    /// The end of the reserve stays open even when shares that could not be refused have passed it.
    fn fits_as_modest(&self, caller: &Caller, from: usize, to: usize) -> bool {
        caller.is_known()
            && (self.held_by(caller) - from).saturating_add(to) <= self.little()
            && self.used_by_modest.saturating_sub(from) + to <= self.limit / 16
    }

    /// A caller with no more than this holds little.
    fn little(&self) -> usize {
        (4 * self.small).max(1)
    }

    fn held_by(&self, caller: &Caller) -> usize {
        self.accounts.get(caller).map_or(0, |account| account.held)
    }

    pub(super) fn resize(&mut self, caller: &Caller, from: usize, to: usize) {
        self.used = self.used - from + to;
        let before = self.edit(caller, |account| {
            let after = account.held - from + to;
            std::mem::replace(&mut account.held, after)
        });
        let modest = |held| if held <= self.little() { held } else { 0 };
        self.used_by_modest = self.used_by_modest - modest(before) + modest(before - from + to);
    }

    pub(super) fn is_waiting(&self, caller: &Caller) -> bool {
        self.accounts.get(caller).is_some_and(|account| !account.waiting.is_empty())
    }

    pub(super) fn join_line(&mut self, caller: &Caller, amount: usize, waiter: W) -> Ticket {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        self.edit(caller, |account| account.waiting.insert(ticket, (amount, waiter)));
        ticket
    }

    pub(super) fn leave_line(&mut self, caller: &Caller, ticket: Ticket) -> Option<(usize, W)> {
        self.edit(caller, |account| account.waiting.remove(&ticket))
    }

    /// Books the request that is first in line, if there is room for it.
    pub(super) fn serve_next(&mut self) -> Option<W> {
        // The unknown caller gets nothing of the reserve, so the next in line may fit where it does not.
        let has_room = |(&(_, ticket), caller): (&(usize, Ticket), &Caller)| {
            let amount = self.accounts[caller].waiting[&ticket].0;
            self.fits(caller, 0, amount).then(|| (caller.clone(), ticket, amount))
        };
        let is_first_known = self.line.first_key_value()?.1.is_known();
        let (caller, ticket, amount) =
            self.line.iter().take(if is_first_known { 1 } else { 2 }).find_map(has_room)?;
        self.resize(&caller, 0, amount);
        Some(self.leave_line(&caller, ticket)?.1)
    }

    /// Changes an account, and keeps the line in step with it.
    fn edit<T>(&mut self, caller: &Caller, change: impl FnOnce(&mut Account<W>) -> T) -> T {
        let new = || Account { held: 0, waiting: BTreeMap::new() };
        let account = self.accounts.entry(caller.clone()).or_insert_with(new);
        account.place_in_line().and_then(|place| self.line.remove(&place));
        let outcome = change(account);
        match account.place_in_line() {
            Some(place) => drop(self.line.insert(place, caller.clone())),
            None if account.held == 0 => drop(self.accounts.remove(caller)),
            None => {}
        }
        outcome
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.accounts.is_empty() && self.line.is_empty()
    }
}
