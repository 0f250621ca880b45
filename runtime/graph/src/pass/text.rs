//! Quotes, braces and suggestions, for pipelines and for the values of options.

/// How many bytes the quotes or braces that `text` starts with enclose, themselves included.
pub(super) fn protected_len(text: &str) -> Result<usize, String> {
    let (mut depth, mut quote) = (0usize, None);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') => depth = depth.checked_sub(1).ok_or("a `}` closes nothing; remove it")?,
            _ => {}
        }
        if depth == 0 && quote.is_none() {
            return Ok(at + c.len_utf8());
        }
    }
    let (open, close) = quote.map_or(('{', '}'), |quote| (quote, quote));
    Err(format!("a `{open}` is never closed; add a `{close}`"))
}

/// Splits at each separator that is in no quotes or braces.
pub(super) fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Result<Vec<&str>, String> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(c) = text[at..].chars().next() {
        let end = at + protected_len(&text[at..])?;
        if is_separator(c) {
            parts.push(&text[start..at]);
            start = end;
        }
        at = end;
    }
    parts.push(&text[start..]);
    Ok(parts)
}

/// Strips one pair of quotes or braces, if it encloses all of `text`.
pub(super) fn unwrapped(text: &str) -> &str {
    let is_wrapped = text.starts_with(['"', '\'', '{']) && protected_len(text) == Ok(text.len());
    if is_wrapped { &text[1..text.len() - 1] } else { text }
}

/// Says that `name` is no known `what`, and suggests one candidate or lists them all.
pub(super) fn unknown(what: &str, name: &str, candidates: &[&str]) -> String {
    let (lower, length) = (name.to_lowercase().replace('_', "-"), name.chars().count());
    let distance = |candidate: &str| strsim::osa_distance(&lower, &candidate.replace('_', "-"));
    let closest = candidates.iter().map(|candidate| (distance(candidate), candidate)).min();
    match closest.filter(|&(distance, _)| distance < length && distance <= (length / 3).max(1)) {
        Some((_, candidate)) => format!("there is no {what} `{name}`; did you mean `{candidate}`?"),
        None if candidates.is_empty() => format!("there is no {what} `{name}`, nor any other; remove it"),
        None => format!("there is no {what} `{name}`; use one of {}", candidates.join(", ")),
    }
}
