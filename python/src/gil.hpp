// Runs long work without Python's global lock, and lets Ctrl-C end it.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>

namespace ptsb::python {

// Only the thread that was given it may call it, which is cheap. It throws what a signal handler
// of Python raised.
using CheckSignals = std::function<void()>;

void without_gil(const std::function<void(const CheckSignals&)>& work);

// For work that has no place to check. After Ctrl-C it goes on unseen, so it must own all it uses.
void in_background(std::function<void()> work);

}  // namespace ptsb::python
