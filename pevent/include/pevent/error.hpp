// Errors are values: a code for programs; a file, an offset and a sentence for people.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "pevent/types.hpp"

namespace pevent {

enum class ErrorCode {
  io,               // the system refused to open, read or write
  not_a_recording,  // empty, gzipped, an archive, or something else
  truncated,        // the bytes end too early
  malformed,        // the bytes contradict the format
  unknown_event,    // a record's event, and so its layout, cannot be told
  unsupported,      // valid, but not something this version handles
  limit,            // past a stated limit
  unfinished,       // the recorder was stopped before it completed the file
  no_clock,         // there is no conversion between time and TSC
  invalid,          // the caller asked for something impossible
};

struct Error {
  ErrorCode code = ErrorCode::invalid;
  std::string file{};
  std::optional<std::uint64_t> offset{};
  std::string cause{};

  // "FILE: offset 0x68: cause", without the parts that are not known.
  [[nodiscard]] std::string message() const {
    char where[32] = "";
    if (offset) {
      std::snprintf(where, sizeof where,
                    "offset 0x%llx: ", static_cast<unsigned long long>(*offset));
    }
    return (file.empty() ? file : file + ": ") + where + cause;
  }
  bool operator==(const Error&) const = default;
};

// Thrown by Result::value(), for callers who prefer exceptions, and by whatever has to read a file
// that has changed since it was opened.
class PEVENT_EXPORT Exception : public std::runtime_error {
 public:
  explicit Exception(Error error) : runtime_error(error.message()), error_(std::move(error)) {}
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  Error error_;
};

// A value, or the reason there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  [[nodiscard]] const Error& error() const { return *error_; }

  T& value() & { return check(), *value_; }
  const T& value() const& { return check(), *value_; }
  T value() && { return check(), std::move(*value_); }

 private:
  void check() const {
    if (error_) throw Exception(*error_);
  }

  std::optional<T> value_;
  std::optional<Error> error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  [[nodiscard]] const Error& error() const { return *error_; }
  void value() const {
    if (error_) throw Exception(*error_);
  }

 private:
  std::optional<Error> error_;
};

}  // namespace pevent
