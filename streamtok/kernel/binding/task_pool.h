// Runs tasks on threads while the calling thread is still making more of them.
//
// The threads live for one call, so a fork finds no pool to repair and no lock that its child would
// need. They sleep when idle. Those of train/team.h spin, since their jobs take microseconds.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace streamtok {

template <class Task>
class TaskPool {
 public:
  // The calling thread is member 0 of `size`. `work` must not touch Python.
  TaskPool(size_t size, std::function<void(size_t member, Task&)> work)
      : size_(size), work_(std::move(work)) {}
  ~TaskPool() { stop(); }

  void add(Task task) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(task));
    }
    changed_.notify_one();
    if (helpers_.size() + 1 >= size_) return;
    try {
      helpers_.emplace_back(&TaskPool::serve, this, helpers_.size() + 1);
    } catch (const std::system_error&) {
      size_ = 0;  // the process may have no more threads
    }
  }

  // Joins in the work until all is done. Throws what one of the tasks threw.
  void finish() {
    close(false);
    serve(0);
    stop();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void serve(size_t member) {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
      if (waiting_.empty() || failure_) return;
      Task task = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      try {
        work_(member, task);
        lock.lock();
      } catch (...) {
        lock.lock();
        failure_ = std::current_exception();
      }
    }
  }

  void close(bool drop_tasks) {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
      if (drop_tasks) waiting_.clear();
    }
    changed_.notify_all();
  }

  void stop() {
    close(true);
    for (std::thread& helper : helpers_) helper.join();
    helpers_.clear();
  }

  size_t size_;
  const std::function<void(size_t, Task&)> work_;
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> waiting_;
  bool is_closed_ = false;
  std::exception_ptr failure_;
};

// How much of `total` goes into one task: enough tasks to end together, each of which fits a cache.
inline size_t task_size(size_t total, size_t members) {
  return members < 2 ? 64 << 10 : std::clamp<size_t>(total / members / 8, 8 << 10, 64 << 10);
}

}  // namespace streamtok
