// What the functions of the C interfaces share: exceptions become error codes, and structs are
// copied by the size that the caller states.
#pragma once

#include <intel-pt.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <stdexcept>

#include "pevent/error.hpp"

namespace ptsb::plugin {

// Runs `body`, and turns an exception into an error code.
template <class Body>
int guarded(Body&& body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return -pte_nomem;
  } catch (const std::length_error&) {
    return -pte_nomem;
  } catch (const pevent::Exception&) {
    return -pte_bad_file;
  } catch (...) {
    return -pte_internal;
  }
}

// A "gated" struct starts with its own size, so that later releases can add members. It grows by
// whole words, so a size that ends inside a word is rounded down.
template <class Struct>
std::size_t shared_size(std::size_t callers_size) {
  return std::min(callers_size - callers_size % sizeof(std::size_t), sizeof(Struct));
}

inline std::size_t size_member(const void* gated) {
  std::size_t size = 0;
  std::memcpy(&size, gated, sizeof size);
  return size;
}

// A copy of the first `size` bytes of the caller's struct, and zeros after them.
template <class Struct>
Struct read_gated(const Struct* callers, std::size_t size) {
  Struct ours{};
  std::memcpy(&ours, static_cast<const void*>(callers), shared_size<Struct>(size));
  return ours;
}

template <class Struct>
Struct read_gated(const Struct* callers) {
  return callers == nullptr ? Struct{} : read_gated(callers, size_member(callers));
}

// Fills the members that both sides know. The caller's `size` stays.
template <class Struct>
int write_gated(Struct* callers, Struct ours) {
  ours.size = size_member(callers);
  if (ours.size < sizeof ours.size) return -pte_invalid;
  std::memcpy(static_cast<void*>(callers), &ours, shared_size<Struct>(ours.size));
  return 0;
}

inline const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace ptsb::plugin
