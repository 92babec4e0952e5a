// `Shard`, the thread pool and Eigen's device, all on the host's one pool.
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <thread>

#include "oprack/tf/types.h"

namespace oprack::tf {

struct ThreadState {
  oprack_call* call = nullptr;  // Null in a task, whose nested loops stay on its thread.
  int worker = -1;
  struct TaskQueue* queue = nullptr;
};

OPRACK_TF_LOCAL inline ThreadState& this_thread() {
  static thread_local ThreadState state;
  return state;
}

class ThreadScope {
 public:
  explicit ThreadScope(ThreadState state) : outer_(std::exchange(this_thread(), state)) {}
  ~ThreadScope() { this_thread() = outer_; }

 private:
  ThreadState outer_;
};

// Holds the first exception of any task, for the thread that waits for them.
class FirstException {
 public:
  template <typename Work>
  void attempt(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!is_set_.exchange(true)) exception_ = std::current_exception();
    }
  }
  void rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  std::atomic<bool> is_set_{false};
  std::exception_ptr exception_;
};

inline void parallel_for(int64 count, int64 grain, const std::function<void(int64, int64)>& work) {
  grain = std::max<int64>(grain, 1);
  if (!this_thread().call) {
    for (int64 begin = 0; begin < count; begin += std::min(grain, count))
      work(begin, begin + std::min(grain, count - begin));
    return;
  }
  struct Job {
    const std::function<void(int64, int64)>& work;
    FirstException failure;
  } job{work, {}};
  auto task = [](void* context, int64_t begin, int64_t end, int32_t worker) {
    Job& self = *static_cast<Job*>(context);
    ThreadScope scope({nullptr, worker, nullptr});
    self.failure.attempt([&] { self.work(begin, end); });
  };
  oprack_parallel_for(this_thread().call, count, grain, task, &job);
  job.failure.rethrow();
}

// Cuts `count` items, each of which costs about `cycles`, into pieces that are worth a thread's while.
inline void shard(int threads, int64 count, double cycles, const std::function<void(int64, int64)>& work) {
  constexpr double least_cycles = 10000, pieces_per_thread = 4;
  double most = threads > 1 ? pieces_per_thread * threads : 1;
  auto pieces = static_cast<int64>(std::clamp(static_cast<double>(count) * cycles / least_cycles, 1.0, most));
  parallel_for(count, (count - 1) / pieces + 1, work);
}

// Tasks that may add more tasks.
struct TaskQueue {
  void add(std::function<void()> task) {
    std::lock_guard<std::mutex> guard(lock);
    tasks.push_back(std::move(task));
    unfinished++;
  }
  void serve() {
    ThreadScope scope({nullptr, this_thread().worker, this});
    while (unfinished) {
      std::unique_lock<std::mutex> guard(lock);
      if (tasks.empty()) {
        guard.unlock();
        std::this_thread::yield();
        continue;
      }
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      guard.unlock();
      failure.attempt(task);
      unfinished--;
    }
  }
  std::mutex lock;
  std::deque<std::function<void()>> tasks;
  std::atomic<int64> unfinished{0};
  FirstException failure;
};

// Eigen schedules a task, which schedules more, and then waits. The host's pool only runs loops, so the first
// `Schedule` has every worker serve a queue, and returns when that is empty.
class EigenPool : public Eigen::ThreadPoolInterface {
 public:
  explicit EigenPool(int threads) : threads_(threads) {}
  int NumThreads() const override { return threads_; }
  int CurrentThreadId() const override { return std::min(this_thread().worker, threads_ - 1); }
  void Schedule(std::function<void()> task) override {
    if (this_thread().queue) return this_thread().queue->add(std::move(task));
    TaskQueue queue;
    queue.add(std::move(task));
    parallel_for(threads_, 1, [&](int64, int64) { queue.serve(); });
    queue.failure.rethrow();
  }

 private:
  int threads_;
};

}  // namespace oprack::tf

namespace tensorflow {

namespace thread {

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : pool_(threads) {}
  int NumThreads() const { return pool_.NumThreads(); }
  int CurrentThreadId() const { return pool_.CurrentThreadId(); }
  Eigen::ThreadPoolInterface* AsEigenThreadPool() { return &pool_; }

  // Runs the task at once, on this thread.
  void Schedule(const std::function<void()>& task) { task(); }

  void ParallelFor(int64 total, int64 cost_per_unit, const std::function<void(int64, int64)>& work) {
    oprack::tf::shard(NumThreads(), total, static_cast<double>(cost_per_unit), work);
  }
  void ParallelForWithWorkerId(int64 total, int64 cost_per_unit, const std::function<void(int64, int64, int)>& work) {
    ParallelFor(total, cost_per_unit,
                [&](int64 begin, int64 end) { work(begin, end, oprack::tf::this_thread().worker + 1); });
  }
  void TransformRangeConcurrently(int64 block_size, int64 total, const std::function<void(int64, int64)>& work) {
    oprack::tf::parallel_for(total, block_size, work);
  }

 private:
  oprack::tf::EigenPool pool_;
};

}  // namespace thread

inline void Shard(int max_parallelism, thread::ThreadPool*, int64 total, int64 cost_per_unit,
                  const std::function<void(int64, int64)>& work) {
  oprack::tf::shard(max_parallelism, total, static_cast<double>(cost_per_unit), work);
}

class DeviceBase {
 public:
  struct CpuWorkerThreads {
    int num_threads;
    thread::ThreadPool* workers;
  };

  // There is one for each size of the pool, and it is never freed, since a kernel may keep it.
  OPRACK_TF_LOCAL static DeviceBase* of(const oprack_call* call) {
    static std::atomic<DeviceBase*> devices[257];
    int threads = std::min(oprack_workers(call), 256);
    if (!devices[threads]) devices[threads] = new DeviceBase(threads);
    return devices[threads];
  }

  const CpuWorkerThreads* tensorflow_cpu_worker_threads() const { return &workers_; }
  const Eigen::ThreadPoolDevice* eigen_cpu_device() const { return &eigen_; }
  const string& name() const { return name_; }

 private:
  explicit DeviceBase(int threads)
      : pool_(threads), workers_{threads, &pool_}, eigen_(pool_.AsEigenThreadPool(), threads) {}

  thread::ThreadPool pool_;
  CpuWorkerThreads workers_;
  Eigen::ThreadPoolDevice eigen_;
  string name_ = "/job:localhost/replica:0/task:0/device:CPU:0";
};

}  // namespace tensorflow
