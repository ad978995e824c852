// A thread pool in which the thread that waits for a task works too. Each of its threads is a job.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace ptsb::flow {

// A task is told its job's number, since each job has caches of its own. General pools neither do
// that nor let the caller work while it waits.
class TaskPool {
 public:
  struct Task;
  using Handle = std::shared_ptr<Task>;

  explicit TaskPool(unsigned jobs);
  ~TaskPool() { stop(); }

  [[nodiscard]] unsigned jobs() const { return static_cast<unsigned>(threads_.size()) + 1; }
  Handle submit(std::function<void(unsigned job)> work);
  // Works as job 0 until the task is done, and throws what it threw. For one thread at a time.
  void wait(const Handle& task);
  // Waits for the tasks that have begun, and drops the others.
  void stop();

 private:
  void run(Handle task, unsigned job, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable submitted_, finished_;
  std::deque<Handle> queue_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ptsb::flow
