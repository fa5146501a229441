// Runs short jobs on threads that last, and on the caller's own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace streamtok::train {

// A job goes to whichever thread is free, so a helper that has no core holds nothing up.
class Team {
 public:
  // `size` includes the caller.
  explicit Team(size_t size);
  ~Team();

  // Calls `job` with each number below `count`, and returns when all calls have.
  void run(size_t count, const std::function<void(size_t)>& job);

 private:
  void work();
  void help();

  const std::function<void(size_t)>* job_ = nullptr;
  std::atomic<size_t> unclaimed_{0}, unfinished_{0};
  std::exception_ptr failure_;
  std::atomic<bool> is_over_{false};
  std::mutex mutex_;
  std::condition_variable called_, finished_;
  std::vector<std::thread> helpers_;
};

}  // namespace streamtok::train
