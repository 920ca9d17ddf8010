//! Telling which window is meant.

use super::Window;
use crate::BodyError;

const MAX_LISTED: usize = 12;

pub(super) fn choose(mut windows: Vec<Window>, wanted: &str) -> Result<Window, BodyError> {
    let lower = wanted.trim().to_lowercase();
    let id = lower.strip_prefix("0x").map_or_else(|| lower.parse(), |digits| u64::from_str_radix(digits, 16));
    if let Some(at) = windows.iter().position(|window| id == Ok(window.id)) {
        return Ok(windows.swap_remove(at));
    }
    let has_words = |window: &&Window| {
        let known = format!("{} {}", window.title, window.class).to_lowercase();
        !lower.is_empty() && lower.split_whitespace().all(|word| known.contains(word))
    };
    let fitting: Vec<_> = windows.iter().filter(has_words).collect();
    let exact: Vec<_> =
        fitting.iter().copied().filter(|window| window.title.to_lowercase() == lower).collect();
    match (&exact[..], &fitting[..]) {
        ([window], _) | (_, [window]) => Ok((*window).clone()),
        (_, []) => Err(BodyError::failed(format!("no window fits {wanted:?}"), "list the windows")),
        _ => {
            let describe = |window: &&Window| format!("{} {:?} ({})", window.id, window.title, window.class);
            let listed: Vec<_> = fitting.iter().take(MAX_LISTED).map(describe).collect();
            let message = format!("{} windows fit {wanted:?}: {}", fitting.len(), listed.join(", "));
            Err(BodyError::failed(message, "name one by its ID"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Geometry;
    use super::*;

    #[test]
    fn one_window_is_chosen_or_the_candidates_are_listed() {
        let window = |(id, title, class): (u64, &str, &str)| Window {
            id,
            title: title.into(),
            class: class.into(),
            pid: None,
            geometry: Geometry { x: 0, y: 0, width: 1, height: 1 },
            is_focused: false,
            is_visible: true,
        };
        let windows =
            [(16, "Notes", "Gedit"), (17, "Old notes", "Gedit"), (18, "Budget 2026", "Calc")].map(window);
        let chosen = |wanted| choose(windows.to_vec(), wanted).map(|it| it.id).map_err(|it| it.to_string());
        for (wanted, id) in [("17", 17), ("0x10", 16), ("NOTES", 16), ("gedit old", 17), ("2026", 18)] {
            assert_eq!(chosen(wanted), Ok(id), "{wanted}");
        }
        let both = r#"2 windows fit "gedit": 16 "Notes" (Gedit), 17 "Old notes" (Gedit)"#;
        assert_eq!(chosen("gedit").unwrap_err(), both);
        assert_eq!(chosen(" ").unwrap_err(), r#"no window fits " ""#);
    }
}
