//! Blocking work that is done for many tasks at once. Handing each small write to a thread of its own costs more
//! than the write.

use std::sync::{Mutex, PoisonError};

use tokio::sync::oneshot;

/// The inputs that wait for a batch, each with the channel for its output.
pub struct BatchQueue<I, O> {
    waiting: Mutex<Vec<(I, oneshot::Sender<O>)>>,
    running: tokio::sync::Mutex<()>,
}

impl<I: Send + 'static, O: Send + 'static> BatchQueue<I, O> {
    pub fn new() -> Self {
        Self { waiting: Mutex::default(), running: tokio::sync::Mutex::default() }
    }

    /// Returns the output for an input, or `None` if the work has panicked.
    ///
    /// One caller's `work` is given all the inputs that wait, on a blocking thread, and returns an output for each.
    pub async fn run(&self, input: I, work: impl FnOnce(Vec<I>) -> Vec<O> + Send + 'static) -> Option<O> {
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let (sender, mut receiver) = oneshot::channel();
        waiting().push((input, sender));
        // The other tasks that are ready join this batch.
        tokio::task::yield_now().await;
        let _running = self.running.lock().await;
        if let Ok(output) = receiver.try_recv() {
            return Some(output);
        }
        let (inputs, senders): (Vec<_>, Vec<_>) = std::mem::take(&mut *waiting()).into_iter().unzip();
        let answer = move || std::iter::zip(senders, work(inputs)).for_each(|(sender, output)| _ = sender.send(output));
        _ = tokio::task::spawn_blocking(answer).await;
        receiver.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::future::join_all;

    use super::BatchQueue;

    fn with_size(inputs: Vec<usize>) -> Vec<(usize, usize)> {
        inputs.iter().map(|&input| (input, inputs.len())).collect()
    }

    #[tokio::test]
    async fn ready_tasks_share_a_batch_and_each_gets_its_own_output() {
        let queue = BatchQueue::new();
        let outputs = join_all((0..3).map(|input| queue.run(input, with_size))).await;
        assert_eq!(outputs, [Some((0, 3)), Some((1, 3)), Some((2, 3))]);
    }

    #[tokio::test]
    async fn a_panic_or_a_dropped_caller_does_not_stop_later_batches() {
        let queue = BatchQueue::new();
        assert_eq!(queue.run(0, |_| panic!("the work fails")).await, None);
        let (release, released) = std::sync::mpsc::channel();
        let slow = queue.run(1, move |inputs| released.recv().map(|()| with_size(inputs)).unwrap());
        assert!(tokio::time::timeout(Duration::from_millis(10), slow).await.is_err());
        release.send(()).ok();
        assert_eq!(queue.run(2, with_size).await.map(|(input, _)| input), Some(2));
    }
}
