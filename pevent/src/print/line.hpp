// A line of named values, in either style.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "pevent/record.hpp"

namespace pevent {

// In a list, values have an empty name.
class Line {
 public:
  virtual ~Line() = default;

  virtual void begin(const Record& record) = 0;
  virtual void end() = 0;
  // The record's own fields, which text puts straight after the name.
  virtual void begin_body() = 0;
  virtual void end_body() = 0;
  virtual void begin_group(std::string_view name) = 0;
  virtual void end_group() = 0;
  virtual void begin_list(std::string_view name) = 0;
  virtual void end_list() = 0;

  virtual void number(std::string_view name, std::uint64_t value) = 0;
  virtual void signed_number(std::string_view name, std::int64_t value) = 0;
  virtual void real(std::string_view name, double value) = 0;
  virtual void hex(std::string_view name, std::uint64_t value) = 0;
  virtual void time(std::string_view name, Time value) = 0;
  virtual void text(std::string_view name, std::string_view value) = 0;
  virtual void bytes(std::string_view name, Bytes value) = 0;
};

std::unique_ptr<Line> text_line(std::string& out);
std::unique_ptr<Line> json_line(std::string& out, bool has_hex);

}  // namespace pevent
