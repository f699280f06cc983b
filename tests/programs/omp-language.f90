! A loop, dependent tasks and a critical section, from gfortran.
module burning
  use, intrinsic :: iso_c_binding
  implicit none
  integer(c_int), parameter :: thread_clock = 3

  interface
    function clock_gettime(clock, now) bind(c)
      import :: c_int, c_long
      integer(c_int), value :: clock
      integer(c_long), intent(out) :: now(2)
      integer(c_int) :: clock_gettime
    end function
  end interface

contains
  function thread_ns()
    integer(c_long) :: thread_ns, now(2)
    if (clock_gettime(thread_clock, now) /= 0) error stop 'no clock'
    thread_ns = now(1)*1000000000_c_long + now(2)
  end function

  subroutine burn(ms)
    integer, intent(in) :: ms
    integer(c_long) :: finish
    finish = thread_ns() + ms*1000000_c_long
    do while (thread_ns() < finish)
    end do
  end subroutine
end module

program constructs
  use burning
  implicit none
  integer :: i, total, cells(100)

  total = 0
  !$omp parallel do schedule(dynamic) reduction(+:total) ! @loop
  do i = 9, 1, -4
    call burn(20)
    total = total + i
  end do

  !$omp parallel ! @region
  !$omp workshare
  cells = total
  !$omp end workshare
  !$omp single
  !$omp task depend(out: total) ! @writer
  call burn(20)
  !$omp end task
  do i = 1, 2
    !$omp task depend(in: total) ! @reader
    !$omp critical ! @critical
    call burn(20)
    !$omp end critical
    !$omp end task
  end do
  !$omp end single
  !$omp end parallel
  if (sum(cells) /= 1500) error stop 'wrong sum'
end program
