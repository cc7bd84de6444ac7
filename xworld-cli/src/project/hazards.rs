//! The usual causes of nondeterminism, found in a game's source. It goes by names, so it only warns.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// On a line it silences that line and the next, and after `//!` the file.
const ALLOWANCE: &str = "xworld: allow";

/// Each with its name in `xworld::math`.
const MATHS: [(&str, &str); 24] = [
    ("sin", "sin"),
    ("cos", "cos"),
    ("tan", "tan"),
    ("sin_cos", "sincos"),
    ("asin", "asin"),
    ("acos", "acos"),
    ("atan", "atan"),
    ("atan2", "atan2"),
    ("sinh", "sinh"),
    ("cosh", "cosh"),
    ("tanh", "tanh"),
    ("asinh", "asinh"),
    ("acosh", "acosh"),
    ("atanh", "atanh"),
    ("exp", "exp"),
    ("exp2", "exp2"),
    ("exp_m1", "expm1"),
    ("ln", "log"),
    ("ln_1p", "log1p"),
    ("log2", "log2"),
    ("log10", "log10"),
    ("powf", "pow"),
    ("cbrt", "cbrt"),
    ("hypot", "hypot"),
];

/// Gives a warning for each, with its place in the file `name` and its fix.
pub fn find(name: &str, source: &str) -> Vec<String> {
    if source.contains(&format!("//! {ALLOWANCE}")) {
        return Vec::new();
    }
    let mut found = BTreeSet::new();
    // The compiler has accepted it.
    walk(source.parse().unwrap_or_default(), false, &mut found);
    let lines = Vec::from_iter(source.lines());
    let is_allowed = |line: usize| {
        lines[line.saturating_sub(2)..line].iter().any(|text| text.contains(ALLOWANCE))
    };
    let wanted = found.into_iter().filter(|(line, _)| !is_allowed(*line));
    wanted.map(|(line, text)| format!("{name}:{line}: {text}")).collect()
}

fn walk(stream: TokenStream, is_in_state: bool, found: &mut BTreeSet<(usize, String)>) {
    let tokens = Vec::from_iter(stream);
    let word = |at: usize| match tokens.get(at) {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => "()".into(),
        Some(TokenTree::Group(_)) | None => String::new(),
        Some(token) => token.to_string(),
    };
    // Of the item that is being read.
    let (mut is_exempt, mut is_state) = (false, false);
    for (at, token) in tokens.iter().enumerate() {
        let before = |count: usize| word(at.wrapping_sub(count));
        let mut ends_item = word(at) == ";";
        match token {
            TokenTree::Group(attribute) if before(1) == "#" => {
                let text = attribute.stream().to_string().replace(' ', "");
                is_exempt |= ["test", "cfg(test)"].contains(&&*text);
                is_state |= text.starts_with("derive(") && text.contains("Serialize");
            }
            TokenTree::Group(group) => {
                if !is_exempt {
                    walk(group.stream(), is_in_state || is_state, found);
                }
                ends_item = group.delimiter() == Delimiter::Brace;
            }
            TokenTree::Ident(name) => {
                let (line, name) = (name.span().start().line, name.to_string());
                // A bot's moves are journalled, so it may do as it likes.
                is_exempt |= name == "Bot" && word(at + 1) == "for";
                is_state |= name == "type";
                let owner =
                    if before(1) == ":" && before(2) == ":" { before(3) } else { before(1) };
                let is_call = word(at + 1) == "()";
                let advice = advice(&name, &owner, is_call, is_in_state || is_state);
                found.extend(advice.filter(|_| !is_exempt).map(|advice| (line, advice)));
            }
            _ => {}
        }
        if ends_item {
            (is_exempt, is_state) = (false, false);
        }
    }
}

/// `owner` is the part of a path before `name`, or the dot before a method.
fn advice(name: &str, owner: &str, is_call: bool, is_in_state: bool) -> Option<String> {
    let portable = MATHS.iter().find(|(own, _)| *own == name).map(|(_, portable)| portable);
    Some(match (owner, name) {
        (_, "HashMap" | "HashSet") if is_in_state => format!(
            "a `{name}` has another order each time that a match is restored; use `{}`",
            name.replace("Hash", "BTree")
        ),
        (".", _) | ("f32" | "f64", _) if let Some(portable) = portable.filter(|_| is_call || owner != ".") => format!(
            "std's `{name}` differs between machines; use `math::{portable}`, or `math::{portable}f` for an `f32`"
        ),
        ("Instant" | "SystemTime" | "Utc" | "Local" | "Timestamp", "now") | (_, "UNIX_EPOCH") => {
            "the system clock gives a restored match another time; use `ctx.now()`".into()
        }
        ("thread", "spawn" | "scope" | "Builder") | (".", "par_iter" | "par_iter_mut" | "into_par_iter") => {
            "threads finish in no fixed order; do the work in the hook, or spread it over ticks or timers".into()
        }
        ("rand", "rng" | "random" | "random_range") | (_, "thread_rng") => {
            "`rand` gives a restored match other numbers; use `ctx.rng()`".into()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_named_with_its_line_and_its_fix() {
        for (source, fix) in [
            ("#[derive(serde::Serialize)]\npub struct S { a: Vec<HashMap<u8, u8>> }", "`BTreeMap`"),
            ("#[derive(Serialize)] #[serde(x)]\nstruct S(HashSet<u8>);", "`BTreeSet`"),
            ("\ntype Hands = HashMap<u8, u8>;", "`BTreeMap`"),
            ("fn f(a: f32) {\na.powf(2.0); }", "`math::powf`"),
            ("fn f() {\nlist.map(f64::ln); }", "`math::log`"),
            (
                "impl Bot for G {} impl Game for G { fn f() {\nstd::time::Instant::now(); } }",
                "`ctx.now()`",
            ),
            ("#[cfg(test)] mod tests; fn f() {\nthread::spawn(g); }", "timers"),
        ] {
            let found = find("lib.rs", source);
            assert!(
                found.len() == 1 && found[0].starts_with("lib.rs:2: ") && found[0].contains(fix),
                "{source}: {found:?}"
            );
        }
    }

    #[test]
    fn what_is_safe_or_allowed_is_left_alone() {
        let source = r#"
            use std::collections::HashMap;
            /// x.sin()
            #[derive(Serialize)] struct S { exp: u32 }
            fn f(seen: HashMap<u8, u8>) { math::sin(self.exp); "a.sin()"; ctx.now(); a.sqrt(); }
            impl xworld::Bot for G { type Memory = HashMap<u8, u8>; fn bot() { a.sin(); } }
            #[cfg(test)] mod tests { fn f() { Instant::now(); } }
            // xworld: allow
            fn g() { a.cos(); }
        "#;
        assert_eq!(find("lib.rs", source), [""; 0]);
        assert_eq!(find("ai.rs", "//! xworld: allow\n\n\nfn f() { a.sin(); }"), [""; 0]);
    }
}
