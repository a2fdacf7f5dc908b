//! Picks the few smallest of many items. Messages use them as examples that do not depend on the items' order.

/// Inserts an item into a sorted list unless it is there already, and keeps only the `count` smallest.
pub(crate) fn keep_least<T: Ord>(list: &mut Vec<T>, item: T, count: usize) {
    if list.get(count - 1).is_none_or(|last| item < *last)
        && let Err(place) = list.binary_search(&item)
    {
        list.insert(place, item);
        list.truncate(count);
    }
}

/// Returns the `count` smallest distinct items, in order.
pub(crate) fn least<T: Ord>(items: impl Iterator<Item = T>, count: usize) -> Vec<T> {
    let mut list = Vec::new();
    items.for_each(|item| keep_least(&mut list, item, count));
    list
}
