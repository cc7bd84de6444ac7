//! Running a studio's own code, so that it can neither hang nor crash ours.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::AbortHandle;

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// What `work` gives, or why it gave nothing.
pub(crate) async fn bounded<T: Send + 'static>(
    runtime: &Handle,
    limit: Duration,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, String> {
    let task = runtime.spawn(work);
    let _guard = AbortOnDrop(task.abort_handle());
    match tokio::time::timeout(limit, task).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err(format!("it took more than {} s", limit.as_secs())),
    }
}
