//! Who the callers are, and what each may use.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mcp_server::types::JsonObject;
use mcp_server::{Policy, Principal};
use serde_json::Value;
use sha2::{Digest, Sha256};
use wildmatch::WildMatchPattern;

use super::file::{File, Rate, RuleTable, Source, Text};
use crate::show::suggest::did_you_mean;

/// What joins an upstream's prefix and the name or URI of one of its entries.
pub(super) const SEPARATOR: &str = "__";

/// A shorter token can be guessed.
const SHORTEST_TOKEN: usize = 16;

/// The claim that ties a principal to its token, so that what it has open ends when that is replaced.
const TOKEN_DIGEST: &str = "token_digest";

/// The callers and the groups of one version of the file.
pub(super) struct Rules {
    /// The callers that have a token, by its digest. Looking that up tells a guesser nothing.
    by_token: HashMap<String, (Principal, Arc<Rights>)>,
    /// The callers, and then the groups.
    rules: Vec<Arc<Rule>>,
    defaults: Limits,
}

#[derive(PartialEq)]
struct Rule {
    name: String,
    is_group: bool,
    claims: BTreeMap<String, String>,
    groups: Vec<Arc<Rule>>,
    allow: Vec<Pattern>,
    deny: Vec<Pattern>,
    limits: Limits,
}

#[derive(Clone, Copy, PartialEq)]
struct Limits {
    rate: Option<Rate>,
    timeout: Option<Duration>,
}

/// All the rules that name one caller.
#[derive(PartialEq)]
pub(super) struct Rights {
    rules: Vec<Arc<Rule>>,
    defaults: Limits,
}

#[derive(PartialEq)]
struct Pattern {
    text: String,
    /// `?` is part of many URIs, so only `*` is a wildcard.
    matcher: WildMatchPattern<'*', '\0'>,
}

impl Rules {
    /// `prefixes` are those of the upstreams, the disabled ones too.
    pub(super) fn read(source: &Source, file: &File, prefixes: &[String]) -> Result<Self> {
        let reader = Reader { source, file, prefixes };
        let defaults =
            Limits { rate: file.rate.map(|it| it.0), timeout: file.timeout.map(|it| it.0) };
        let mut groups = BTreeMap::new();
        for (name, table) in &file.groups {
            if table.token_env.is_some() || table.token_file.is_some() || !table.groups.is_empty() {
                return Err(source
                    .error(name, "only a caller has a token or `groups`, and this is a group"));
            }
            groups.insert(name.get_ref().as_str(), reader.rule(name, table, None)?);
        }
        let (mut rules, mut by_token) = (Vec::new(), HashMap::new());
        for (name, table) in &file.callers {
            let rule = reader.rule(name, table, Some(&groups))?;
            if let Some(digest) = reader.token_digest(name, table)? {
                let claims = JsonObject::from_iter([(TOKEN_DIGEST.into(), digest.clone().into())]);
                let principal = Principal::new(name.get_ref()).with_claims(claims);
                let rights = Arc::new(Rights::new([&rule].into_iter(), defaults));
                if let Some((other, _)) = by_token.insert(digest, (principal, rights)) {
                    let why = format!(
                        "`{name}` has the same token as `{}`; give each its own",
                        other.id()
                    );
                    return Err(source.error(name, why));
                }
            }
            rules.push(rule);
        }
        rules.extend(groups.into_values());
        Ok(Self { by_token, rules, defaults })
    }

    pub(super) fn holder_of(&self, token: &str) -> Option<&Principal> {
        self.by_token.get(&digest(token)).map(|(principal, _)| principal)
    }

    /// `None` for a stranger, and for a caller that has been removed.
    pub(super) fn rights(&self, principal: &Principal) -> Option<Arc<Rights>> {
        if principal.issuer().is_some() {
            return self.rights_by_claims(principal.claims());
        }
        let (holder, rights) =
            self.by_token.get(principal.claims().get(TOKEN_DIGEST)?.as_str()?)?;
        (holder.id() == principal.id()).then(|| Arc::clone(rights))
    }

    pub(super) fn rights_by_claims(&self, claims: &JsonObject) -> Option<Arc<Rights>> {
        let names_them = |rule: &&Arc<Rule>| {
            !rule.claims.is_empty()
                && rule.claims.iter().all(|(name, value)| has_claim(claims, name, value))
        };
        let rights = Rights::new(self.rules.iter().filter(names_them), self.defaults);
        (!rights.rules.is_empty()).then(|| Arc::new(rights))
    }

    pub(super) fn grants_the_same_as(&self, other: &Self) -> bool {
        self.rules == other.rules
    }
}

impl Rights {
    fn new<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>, defaults: Limits) -> Self {
        let rules = rules.flat_map(|rule| [rule].into_iter().chain(&rule.groups));
        Self { rules: rules.cloned().collect(), defaults }
    }

    /// The name of the caller's own table, if it has one.
    pub(super) fn name(&self) -> Option<&str> {
        self.rules.iter().find(|rule| !rule.is_group).map(|rule| &*rule.name)
    }

    pub(super) fn allows(&self, key: &str) -> bool {
        self.allowed().any(|it| it.matcher.matches(key)) && !self.denies(key)
    }

    pub(super) fn denies(&self, key: &str) -> bool {
        self.denied().any(|it| it.matcher.matches(key))
    }

    /// Whether any key that starts with `head`, such as `files__`, may be allowed.
    pub(super) fn reaches(&self, head: &str) -> bool {
        self.allowed().any(|it| it.may_match_under(head))
            && !self.denied().any(|it| it.text.ends_with('*') && it.matcher.matches(head))
    }

    /// A caller's own limit outranks those of its groups, of which the strictest holds.
    pub(super) fn policy(&self) -> Policy {
        let rates = self.rules.iter().filter_map(|it| Some((it.is_group, it.limits.rate?)));
        let rate = rates.max_by_key(|(is_group, rate)| (!is_group, rate.period / rate.calls));
        let timeouts = self.rules.iter().filter_map(|it| Some((it.is_group, it.limits.timeout?)));
        let rate = rate.map(|it| it.1).or(self.defaults.rate);
        let timeout = timeouts.min().map(|it| it.1).or(self.defaults.timeout);
        let policy = timeout.into_iter().fold(Policy::new(), Policy::timeout);
        rate.into_iter().fold(policy, |policy, it| {
            policy.rate_limit(mcp_server::Rate::new(it.calls, it.period))
        })
    }

    fn allowed(&self) -> impl Iterator<Item = &Pattern> {
        self.rules.iter().flat_map(|rule| &rule.allow)
    }

    fn denied(&self) -> impl Iterator<Item = &Pattern> {
        self.rules.iter().flat_map(|rule| &rule.deny)
    }
}

impl Pattern {
    fn may_match_under(&self, head: &str) -> bool {
        let (start, rest) = self.text.split_at(self.text.find('*').unwrap_or(self.text.len()));
        start.starts_with(head) || (!rest.is_empty() && head.starts_with(start))
    }
}

fn digest(token: &str) -> String {
    format!("{:x}", Sha256::digest(token))
}

/// `name` may lead into an object, as Keycloak's `realm_access.roles` does.
fn has_claim(claims: &JsonObject, name: &str, wanted: &str) -> bool {
    fn is(value: &Value, wanted: &str) -> bool {
        match value {
            Value::String(text) => text == wanted,
            Value::Array(items) => items.iter().any(|item| is(item, wanted)),
            Value::Bool(flag) => wanted.parse() == Ok(*flag),
            Value::Number(number) => number.to_string() == wanted,
            Value::Null | Value::Object(_) => false,
        }
    }
    match (name, claims.get(name)) {
        // At many providers, anybody can enter any address.
        ("email", Some(Value::String(address))) => {
            address.eq_ignore_ascii_case(wanted) && has_claim(claims, "email_verified", "true")
        }
        ("scope" | "scp", Some(Value::String(scopes))) => scopes.split(' ').any(|it| it == wanted),
        (_, Some(value)) => is(value, wanted),
        (_, None) => name.split_once('.').is_some_and(|(outer, name)| {
            claims
                .get(outer)
                .and_then(Value::as_object)
                .is_some_and(|it| has_claim(it, name, wanted))
        }),
    }
}

struct Reader<'a> {
    source: &'a Source,
    file: &'a File,
    prefixes: &'a [String],
}

impl Reader<'_> {
    /// A caller's rule if it is given the `groups`, and else a group's.
    fn rule(
        &self,
        name: &Text,
        table: &RuleTable,
        groups: Option<&BTreeMap<&str, Arc<Rule>>>,
    ) -> Result<Arc<Rule>> {
        let group = |group: &Text| {
            let wanted = group.get_ref().trim();
            groups.and_then(|all| all.get(wanted)).cloned().ok_or_else(|| {
                let near = did_you_mean(wanted, groups.iter().flat_map(|all| all.keys().copied()));
                self.source
                    .error(group, format_args!("there is no table `[groups.{wanted}]`{near}"))
            })
        };
        Ok(Arc::new(Rule {
            name: name.get_ref().clone(),
            is_group: groups.is_none(),
            claims: self.claims(name, table)?,
            groups: table.groups.iter().map(group).collect::<Result<_>>()?,
            allow: table.allow.iter().map(|it| self.pattern(it, false)).collect::<Result<_>>()?,
            deny: table.deny.iter().map(|it| self.pattern(it, true)).collect::<Result<_>>()?,
            limits: Limits {
                rate: table.rate.map(|it| it.0),
                timeout: table.timeout.map(|it| it.0),
            },
        }))
    }

    fn claims(&self, name: &Text, table: &RuleTable) -> Result<BTreeMap<String, String>> {
        let Some(claims) = &table.claims else { return Ok(BTreeMap::new()) };
        let why = match (&self.file.jwt, &self.file.login) {
            (None, None) => "need a `[jwt]` or a `[login]` table, which says who vouches for them",
            _ if claims.is_empty() => {
                "are empty; to admit all of an issuer's people, name its `iss`"
            }
            (Some(_), Some(_)) if !claims.contains_key("iss") => {
                "need an `iss`, since `[jwt]` and `[login]` may each have a person with the others"
            }
            _ => return Ok(claims.iter().map(|(name, it)| (name.clone(), it.0.clone())).collect()),
        };
        Err(self.source.error(name, format_args!("the `claims` of `{name}` {why}")))
    }

    fn token_digest(&self, name: &Text, table: &RuleTable) -> Result<Option<String>> {
        let why = match self.source.secret("token", &table.token_env, &table.token_file)? {
            None if table.claims.is_some() => return Ok(None),
            None => "needs `token_env`, `token_file` or `claims`, by which it is recognized",
            Some(token) if !token.0.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "has a token that is not one word of ASCII, so no client could send it"
            }
            Some(token) => {
                if token.0.len() < SHORTEST_TOKEN {
                    let why = "is short enough to guess; make one with `openssl rand -hex 32`";
                    self.source.warn(name, format_args!("the token of `{name}` {why}"));
                }
                return Ok(Some(digest(&token.0)));
            }
        };
        Err(self.source.error(name, format_args!("the caller `{name}` {why}")))
    }

    /// A mistyped `deny` would deny nothing, and nobody would notice. So it is checked more
    /// strictly, and it ignores case.
    fn pattern(&self, written: &Text, is_deny: bool) -> Result<Pattern> {
        let text = written.get_ref().trim();
        let is_uri = text.contains(':');
        let fits = |it: char| {
            it.is_ascii_alphanumeric() || "*_-./".contains(it) || (is_uri && it.is_ascii_graphic())
        };
        if !text.chars().all(fits) || !(text.contains('*') || text.contains(SEPARATOR)) {
            let why = "write one pattern such as \"files__read_file\" or \"files__*\": the upstream, \
                       two underscores, and a name in which only `*` is a wildcard";
            return Err(self.source.error(written, why));
        }
        let matcher = match is_deny {
            true => WildMatchPattern::new_case_insensitive(text),
            false => WildMatchPattern::new(text),
        };
        let pattern = Pattern { text: text.to_owned(), matcher };
        if !self.prefixes.iter().any(|it| pattern.may_match_under(&format!("{it}{SEPARATOR}"))) {
            let prefix = text.split(SEPARATOR).next().unwrap_or_default().trim_end_matches('*');
            let near = did_you_mean(prefix, self.prefixes.iter().map(String::as_str));
            let why = format!("`{text}` does not start with the name of an upstream{near}");
            // A rule may outlast its upstream, but one with no upstream at all was meant for some.
            if is_deny && (!near.is_empty() || !text.contains(SEPARATOR)) {
                return Err(self.source.error(written, why));
            }
            self.source.warn(written, why);
        }
        Ok(pattern)
    }
}

/// One line for each caller and group, as `--check` prints them.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.defaults.rate.is_some() || self.defaults.timeout.is_some() {
            writeln!(f, "defaults:{}", self.defaults)?;
        }
        for rule in &self.rules {
            write!(f, "{} {}:", if rule.is_group { "group" } else { "caller" }, rule.name)?;
            rule.claims.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
            rule.groups.iter().try_for_each(|group| write!(f, " in {}", group.name))?;
            rule.allow.iter().try_for_each(|it| write!(f, " +{}", it.text))?;
            rule.deny.iter().try_for_each(|it| write!(f, " -{}", it.text))?;
            writeln!(f, "{}", rule.limits)?;
        }
        Ok(())
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rate.iter().try_for_each(|rate| write!(f, " rate {rate}"))?;
        self.timeout
            .iter()
            .try_for_each(|it| write!(f, " timeout {}", humantime::format_duration(*it)))
    }
}
