#include "deliver/task_pool.hpp"

#include <algorithm>

namespace ptsb::flow {

struct TaskPool::Task {
  std::function<void(unsigned)> work;
  std::exception_ptr failure;
  bool done = false;
};

TaskPool::TaskPool(unsigned jobs) {
  const auto serve = [this](unsigned job) {
    std::unique_lock lock(mutex_);
    for (;;) {
      submitted_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      run(queue_.front(), job, lock);
    }
  };
  threads_.reserve(jobs);
  try {
    for (unsigned job = 1; job < jobs; ++job) threads_.emplace_back(serve, job);
  } catch (const std::exception&) {
    // Fewer jobs give the same result.
  }
}

void TaskPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  submitted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

TaskPool::Handle TaskPool::submit(std::function<void(unsigned)> work) {
  auto task = std::make_shared<Task>(Task{std::move(work)});
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(task);
  }
  submitted_.notify_one();
  return task;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the queue's copy goes away
void TaskPool::run(Handle task, unsigned job, std::unique_lock<std::mutex>& lock) {
  queue_.erase(std::find(queue_.begin(), queue_.end(), task));
  lock.unlock();
  try {
    task->work(job);
  } catch (...) {
    task->failure = std::current_exception();
  }
  task->work = nullptr;
  lock.lock();
  task->done = true;
  finished_.notify_one();
}

void TaskPool::wait(const Handle& task) {
  std::unique_lock lock(mutex_);
  while (!task->done) {
    if (queue_.empty()) {
      finished_.wait(lock);
    } else {
      const bool queued = std::find(queue_.begin(), queue_.end(), task) != queue_.end();
      run(queued ? task : queue_.front(), 0, lock);
    }
  }
  if (task->failure) std::rethrow_exception(task->failure);
}

}  // namespace ptsb::flow
