//! Numbers as spreadsheets write them, respelt as Rust reads them. An error says what the text is.

use super::sheet::narrow;
use std::borrow::Cow;

const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const AMBIGUOUS: &str = "ambiguous: write it with no thousands separator, and in a file with semicolons a comma for the decimal point";

/// Whether `digits` is like `12,345,678`.
fn is_grouped(digits: &str, separators: &[char]) -> bool {
    let mut groups = digits.trim_start_matches(['-', '+']).split(separators);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads =
        |first: &str| (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    digits.contains(separators)
        && groups.next().is_some_and(leads)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// Whether `text` is a number in which `point` cannot be a thousands separator.
pub(super) fn has_point(text: &str, point: char) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = text.trim_start_matches('-').split_once(point);
    parts.is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
        && !is_grouped(text, &[point])
}

/// Whether a comma between two digits of `list` may be a thousands separator, and whether there is one at all.
pub(super) fn doubts_about_commas(list: &str) -> [bool; 2] {
    let (is_spaced, pairs) = (list.contains(", "), list.split(',').zip(list.split(',').skip(1)));
    let mut tight = pairs.filter(|(before, after)| {
        before.ends_with(char::is_numeric) && after.starts_with(char::is_numeric)
    });
    let is_group =
        |(_, after): (_, &str)| after.len() == 3 && (is_spaced || after.starts_with('0'));
    [tight.clone().any(is_group), tight.next().is_some()]
}

pub(super) fn decimal(text: &str, has_decimal_comma: bool) -> Result<Cow<'_, str>, &'static str> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(text.into());
    }
    let text = String::from_iter(text.chars().map(narrow));
    let (text, exponent) =
        text.strip_suffix('%').map_or((&*text, ""), |text| (text.trim_end(), "e-2"));
    let (point, separator) = match has_decimal_comma {
        true if is_grouped(text, &['.']) && text.matches('.').count() == 1 => {
            return Err(AMBIGUOUS);
        }
        true if text.rfind(',') > text.rfind('.') || is_grouped(text, &['.']) => (',', '.'),
        _ => ('.', ','),
    };
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(a, b)| (a, Some(b)));
    let separators = [&SPACERS[..], &[separator]].concat();
    let whole = if is_grouped(whole, &separators) {
        whole.replace(&separators[..], "")
    } else {
        whole.into()
    };
    let fraction = fraction.map(|digits| format!(".{digits}")).unwrap_or_default();
    Ok(format!("{whole}{fraction}{exponent}").into())
}

pub(super) fn whole(text: &str, has_decimal_comma: bool) -> Result<Cow<'_, str>, &'static str> {
    if is_grouped(text, if has_decimal_comma { &[',', '.'] } else { &['.'] })
        && text.matches([',', '.']).count() == 1
    {
        return Err(AMBIGUOUS);
    }
    let plain = decimal(text, has_decimal_comma)?;
    Ok(match plain.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') => whole.to_owned().into(),
        _ => plain,
    })
}
