//! A second thread for the two parts of loading a large program that are worth one.

/// `work` of each half of `items`, in order. With `worth_it`, the halves run at once if a thread can be started.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    worth_it: bool,
    work: impl Fn(&[T]) -> Vec<R> + Sync,
) -> Vec<R> {
    if !worth_it {
        return work(items);
    }
    let (first, second) = items.split_at(items.len() / 2);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || work(second));
        let mut results = work(first);
        results.extend(thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| work(second)));
        results
    })
}
