#include "plugin/schedule.hpp"

#include <algorithm>

namespace ptsb::plugin {

void Schedule::make_room() {
  if (channels_.size() < channels_.capacity()) return;
  const std::size_t room = 2 * channels_.size() + 2;
  for (auto* list : {&fresh_, &queue_, &unsettled_}) list->reserve(room);
  channels_.reserve(room);
}

void Schedule::add(std::unique_ptr<Channel> channel) noexcept {
  fresh_.push_back(channel.get());
  channels_.push_back(std::move(channel));
}

void Schedule::start_fresh() {
  // The one added first fetches last, and so wins a tie.
  while (!fresh_.empty()) {
    Channel* channel = fresh_.back();
    fresh_.pop_back();
    if (fetch(*channel) >= 0) {
      list_if_unsettled(*channel);
      continue;
    }
    const auto slot = std::ranges::find(channels_, channel, &std::unique_ptr<Channel>::get);
    const std::unique_ptr<Channel> dropped = std::move(*slot);
    channels_.erase(slot);
  }
}

void Schedule::wake(Channel& channel) {
  if (channel.state_ == Channel::State::fresh) std::erase(fresh_, &channel);
  if (channel.state_ != Channel::State::queued && !failed(channel)) fetch(channel);
}

bool Schedule::failed(const Channel& channel) { return channel.state_ == Channel::State::failed; }

void Schedule::advance(std::uint64_t tsc, pt_image** image, const pt_event* event, FILE* stream,
                       std::uint32_t flags) {
  while (!queue_.empty() && queue_.front()->tsc_ <= tsc) {
    std::ranges::pop_heap(queue_, goes_later);
    Channel& channel = *queue_.back();
    queue_.pop_back();
    int status = 0;
    try {
      if (stream != nullptr) status = channel.print(stream, flags);
      if (status >= 0 && event != nullptr) {
        status = channel.apply(channel.primary_ ? image : nullptr, *event);
      }
    } catch (...) {
      enqueue(channel);
      throw;
    }
    if (status < 0) {
      channel.state_ = Channel::State::failed;
    } else {
      fetch(channel);
      list_if_unsettled(channel);
    }
  }
}

void Schedule::settle(pt_image** image, const pt_event& event) {
  if (unsettled_.empty()) return;
  std::ranges::sort(unsettled_, [](auto* one, auto* other) { return goes_later(other, one); });
  // By index, as a callback may add channels.
  for (std::size_t at = 0; at < unsettled_.size(); ++at) {
    Channel& channel = *unsettled_[at];
    if (failed(channel) || channel.settle(channel.primary_ ? image : nullptr, event) >= 0) continue;
    if (std::erase(queue_, &channel) != 0) std::ranges::make_heap(queue_, goes_later);
    channel.state_ = Channel::State::failed;
  }
  std::erase_if(unsettled_, [](Channel* channel) {
    channel->listed_ = !failed(*channel) && channel->unsettled();
    return !channel->listed_;
  });
}

void Schedule::clear() {
  for (auto* list : {&fresh_, &queue_, &unsettled_}) list->clear();
  channels_.clear();
}

bool Schedule::goes_later(const Channel* one, const Channel* other) {
  if (one->state_ != other->state_) return one->state_ > other->state_;
  if (one->state_ == Channel::State::queued && one->tsc_ != other->tsc_) {
    return one->tsc_ > other->tsc_;
  }
  return one->turn_ < other->turn_;
}

int Schedule::fetch(Channel& channel) {
  const int status = channel.fetch(channel.tsc_);
  channel.turn_ = ++turns_;
  if (status >= 0) {
    enqueue(channel);
  } else {
    channel.state_ = status == -pte_eos ? Channel::State::drained : Channel::State::failed;
  }
  return status;
}

void Schedule::enqueue(Channel& channel) {
  channel.state_ = Channel::State::queued;
  queue_.push_back(&channel);
  std::ranges::push_heap(queue_, goes_later);
}

void Schedule::list_if_unsettled(Channel& channel) {
  if (channel.listed_ || !channel.unsettled()) return;
  channel.listed_ = true;
  unsettled_.push_back(&channel);
}

}  // namespace ptsb::plugin
