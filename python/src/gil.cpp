#include "gil.hpp"

#include <unistd.h>

#include <ctime>
#include <exception>
#include <future>
#include <thread>

namespace ptsb::python {
namespace {

constexpr long check_interval_ms = 50;

long coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and ends this daemon thread. Unwinding would free objects without the
    // lock.
    for (;;) pause();
  }
}

}  // namespace

void without_gil(const std::function<void(const CheckSignals&)>& work) {
  struct Interrupted {};
  std::exception_ptr failure;
  long due = coarse_milliseconds() + check_interval_ms;
  PyThreadState* state = PyEval_SaveThread();
  try {
    work([&] {
      if (coarse_milliseconds() < due) return;
      take_gil(state);
      const bool has_raised = PyErr_CheckSignals() != 0;
      state = PyEval_SaveThread();
      if (has_raised) throw Interrupted{};
      due = coarse_milliseconds() + check_interval_ms;
    });
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil(state);
  if (PyErr_Occurred() != nullptr) throw pybind11::error_already_set();
  if (failure) std::rethrow_exception(failure);
}

void in_background(std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  without_gil([&](const CheckSignals& check) {
    while (done.wait_for(std::chrono::milliseconds(check_interval_ms)) != std::future_status::ready)
      check();
    done.get();
  });
}

}  // namespace ptsb::python
