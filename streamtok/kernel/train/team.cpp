#include "train/team.h"

#include <chrono>
#include <system_error>
#include <utility>

namespace streamtok::train {
namespace {

// Waking a thread takes as long as a job, so it watches for a moment before it sleeps. It does not
// yield, which on a busy machine gives the core away for milliseconds.
template <class Condition>
void await(std::mutex& mutex, std::condition_variable& changed, Condition holds) {
  using Clock = std::chrono::steady_clock;
  for (const auto end = Clock::now() + std::chrono::microseconds(100); !holds();) {
    if (Clock::now() < end) continue;
    std::unique_lock lock(mutex);
    return changed.wait(lock, holds);
  }
}

}  // namespace

Team::Team(size_t size) {
  helpers_.reserve(size);
  try {
    while (helpers_.size() + 1 < size) helpers_.emplace_back([this] { help(); });
  } catch (const std::system_error&) {
    // The system allows no more threads, so the others do all the jobs.
  }
}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    is_over_ = true;
  }
  called_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Team::run(size_t count, const std::function<void(size_t)>& job) {
  if (count == 1) return job(0);
  {
    const std::lock_guard lock(mutex_);
    job_ = &job;
    unfinished_ = count;
    unclaimed_ = count;
  }
  called_.notify_all();
  work();
  await(mutex_, finished_, [this] { return !unfinished_; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Team::work() {
  while (size_t left = unclaimed_) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      (*job_)(left - 1);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    if (--unfinished_ == 0) {
      const std::lock_guard lock(mutex_);
      finished_.notify_one();
    }
  }
}

void Team::help() {
  while (!is_over_) {
    await(mutex_, called_, [this] { return unclaimed_ || is_over_; });
    work();
  }
}

}  // namespace streamtok::train
