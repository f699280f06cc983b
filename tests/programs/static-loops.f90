! Loops whose last line is far from their directives, and bounds that are passed by reference.
module kernels
  implicit none
  double precision :: results(64)
contains
  double precision function spin(start, steps)
    integer, intent(in) :: start, steps
    integer :: step
    spin = start
    do step = 1, steps
      spin = spin * 1.0000001d0 + 1d-9
    end do
  end function
end module

subroutine share(first, last)
  use kernels
  implicit none
  integer, intent(in) :: first, last
  integer :: i
  do i = first, last
    results(i) = spin(i, 2000000)
  end do
end subroutine

program static_loops
  use kernels
  use omp_lib
  implicit none
  integer, volatile :: given = 48
  integer :: i, j, n, first, last
  n = given
!$omp parallel private(first, last)
!$omp do ! @rows
  do i = 2, n - 1
    results(i) = 0
    do j = 1, 4
      results(i) = results(i) + spin(i + j, 500000)
    end do
  end do
!$omp end do nowait
!$omp master ! @master
  results(1) = spin(n, 30000000)
!$omp end master
!$omp end parallel
!$omp parallel private(first, last)
  first = n / omp_get_num_threads() * omp_get_thread_num() + 1
  last = first + n / omp_get_num_threads() - 1
  call share(first, last)
!$omp end parallel
  print *, sum(results)
end program
